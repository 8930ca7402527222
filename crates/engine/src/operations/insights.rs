//! DescribeInsights.

use std::collections::BTreeMap;
use std::sync::Arc;

use stepwell_proto::proto::{self, *};
use stepwell_proto::timestamp;

use super::listing::execution_item;
use super::search::Searches;
use crate::Result;
use crate::caller::viewer_may;
use crate::insights::{Durations, EXAMPLES_KEPT, Example, Figures, Tally, Window};

/// More than are given, since some may be gone.
const EXAMPLES_LOOKED_UP: usize = 2 * EXAMPLES_KEPT;

impl Searches {
    pub async fn describe_insights(
        &self,
        request: DescribeInsightsRequest,
    ) -> Result<DescribeInsightsResponse> {
        let arn = &request.state_machine_arn;
        let machine = self.catalog.machine(self.identity.unqualified_name(arn)?, arn).await?;
        let window = match request.window() {
            InsightsWindow::Unspecified | InsightsWindow::Hour => Window::HOUR,
            InsightsWindow::Day => Window::DAY,
            InsightsWindow::Week => Window::WEEK,
        };
        let mut periods = vec![(0, Tally::default()); window.periods as usize];
        let (mut total, mut states) = (Tally::default(), BTreeMap::<Arc<str>, Tally>::new());
        let add = |number: usize, figures: &Figures| {
            if let Some((started, closed)) = periods.get_mut(number) {
                *started += figures.started;
                closed.merge(&figures.executions, 0);
            }
            total.merge(&figures.executions, EXAMPLES_LOOKED_UP);
            for (name, tally) in &figures.states {
                let examples =
                    if request.state_name.as_deref() == Some(name) { EXAMPLES_LOOKED_UP } else { 0 };
                states.entry(Arc::clone(name)).or_default().merge(tally, examples);
            }
        };
        let since = self.insights.read(machine.id, window, add).await?;
        let mut response = DescribeInsightsResponse {
            since: Some(timestamp(since)),
            period_seconds: (window.period_ms / 1000) as i32,
            total: Some(of_executions(periods.iter().map(|(started, _)| started).sum(), &total)),
            periods: periods.iter().map(|(started, closed)| of_executions(*started, closed)).collect(),
            states: states.iter().map(|(name, tally)| of_state(name, tally)).collect(),
            ..Default::default()
        };
        let subject = request.state_name.as_deref().map_or(Some(&total), |name| states.get(name));
        if let Some(tally) = subject.filter(|_| viewer_may("states:SearchExecutions", arn, &machine.tags)) {
            response.slowest = self.still_kept(&tally.slowest).await?;
            response.failed = self.still_kept(&tally.latest_failed).await?;
            response.retried = self.still_kept(&tally.latest_retried).await?;
        }
        Ok(response)
    }

    async fn still_kept(&self, examples: &[Example]) -> Result<Vec<InsightsExample>> {
        let mut kept = Vec::new();
        for Example { listed_as: (machine, name), at, millis } in examples {
            if kept.len() < EXAMPLES_KEPT
                // One that began later has only taken the name.
                && let Some(record) = self.store.execution(machine, name).await?
                && record.summary.started_at <= *at
            {
                let ExecutionListItem { execution_arn, name, .. } = execution_item(&self.identity, record);
                let (date, duration_millis) = (Some(timestamp(*at)), millis.map(u64::cast_signed));
                kept.push(InsightsExample { execution_arn, name, date, duration_millis });
            }
        }
        Ok(kept)
    }
}

fn of_executions(started: u64, closed: &Tally) -> ExecutionFigures {
    let Tally { failed, timed_out, aborted, .. } = *closed;
    ExecutionFigures {
        started: started.cast_signed(),
        succeeded: closed.durations.count().saturating_sub(failed + timed_out + aborted).cast_signed(),
        failed: failed.cast_signed(),
        timed_out: timed_out.cast_signed(),
        aborted: aborted.cast_signed(),
        durations: wire_durations(&closed.durations),
    }
}

fn of_state(name: &str, visits: &Tally) -> StateFigures {
    StateFigures {
        state_name: name.to_owned(),
        visits: visits.durations.count().cast_signed(),
        failures: visits.failed.cast_signed(),
        interruptions: visits.aborted.cast_signed(),
        retries: visits.retries.cast_signed(),
        durations: wire_durations(&visits.durations),
    }
}

fn wire_durations(durations: &Durations) -> Option<proto::Durations> {
    let [p50_millis, p90_millis, p99_millis] = [50, 90, 99].map(|p| durations.percentile(p).cast_signed());
    let (max_millis, total_millis) = (durations.max_ms.cast_signed(), durations.total_ms.cast_signed());
    let wire = proto::Durations { p50_millis, p90_millis, p99_millis, max_millis, total_millis };
    (durations.count() > 0).then_some(wire)
}
