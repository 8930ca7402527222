//! `stepwell insights`.

use std::cmp::Reverse;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use miette::Result;
use stepwell_proto::proto::{DescribeInsightsRequest, DescribeInsightsResponse, Durations, InsightsWindow};

use super::connection::short_name;
use super::terminal::{date, fields, length_of_time, table};
use super::{Action, Session};

#[derive(Args)]
pub struct Insights {
    /// NAME or an ARN
    machine: String,
    /// How far back to look
    #[arg(long, default_value = "hour")]
    last: Window,
    /// Give examples of this state's slow, failed and retried visits, not of whole executions
    #[arg(long, value_name = "NAME")]
    state: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Window {
    Hour,
    Day,
    Week,
}

impl Action for Insights {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let window = match self.last {
            Window::Hour => InsightsWindow::Hour,
            Window::Day => InsightsWindow::Day,
            Window::Week => InsightsWindow::Week,
        };
        let state_machine_arn = session.server.machine_arn(&self.machine).await?;
        let request =
            DescribeInsightsRequest { state_machine_arn, window: window.into(), state_name: self.state };
        let insights = session.server.call(&request).await?;
        session.show(&insights, || {
            let sections = [Some(summary(&insights)), states(&insights), examples(&insights)];
            sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
        })
    }
}

fn percentiles(durations: Option<Durations>) -> [String; 4] {
    let millis = durations.map(|all| [all.p50_millis, all.p90_millis, all.p99_millis, all.max_millis]);
    millis.map(|millis| millis.map(length_of_time)).unwrap_or_default()
}

fn summary(insights: &DescribeInsightsResponse) -> String {
    let total = insights.total.unwrap_or_default();
    let mut summary = vec![
        ("Since", date(insights.since)),
        ("Started", total.started.to_string()),
        ("Succeeded", total.succeeded.to_string()),
        ("Failed", total.failed.to_string()),
        ("Timed out", total.timed_out.to_string()),
        ("Aborted", total.aborted.to_string()),
    ];
    if total.durations.is_some() {
        let [p50, p90, p99, max] = percentiles(total.durations);
        summary.push(("Duration", format!("p50 {p50}, p90 {p90}, p99 {p99}, max {max}")));
    }
    fields(&summary)
}

/// Those that took the most time first.
fn states(insights: &DescribeInsightsResponse) -> Option<String> {
    let mut states = Vec::from_iter(&insights.states);
    states.sort_by_key(|state| Reverse(state.durations.map(|durations| durations.total_millis)));
    let rows = states.iter().map(|state| {
        let [visits, failures, retries] =
            [state.visits, state.failures, state.retries].map(|count| count.to_string());
        let [p50, p90, p99, max] = percentiles(state.durations);
        [state.state_name.clone(), visits, failures, retries, p50, p90, p99, max]
    });
    (!states.is_empty())
        .then(|| table(["STATE", "VISITS", "FAILURES", "RETRIES", "P50", "P90", "P99", "MAX"], rows))
}

fn examples(insights: &DescribeInsightsResponse) -> Option<String> {
    let kinds = [("failed", &insights.failed), ("retried", &insights.retried), ("slow", &insights.slowest)];
    let examples =
        kinds.into_iter().flat_map(|(kind, examples)| examples.iter().map(move |example| (kind, example)));
    let rows: Vec<_> = examples
        .map(|(kind, example)| {
            let took = example.duration_millis.map(length_of_time).unwrap_or_default();
            [kind.to_owned(), short_name(&example.execution_arn), date(example.date), took]
        })
        .collect();
    (!rows.is_empty()).then(|| table(["EXAMPLE", "EXECUTION", "AT", "DURATION"], rows))
}
