//! `stepwell bulk`: jobs that the server runs, and that outlive the command.

use std::io::{IsTerminal, stdin};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use miette::{IntoDiagnostic, Result, bail};
use stepwell_proto::proto::{
    BulkAction, BulkJob, BulkJobStatus, CancelBulkJobRequest, DescribeBulkJobRequest, ExecutionFilter,
    ExecutionStatus, FoundExecution, ListBulkJobsRequest, PlanBulkJobRequest, SearchExecutionsRequest,
    StartBulkJobRequest,
};

use super::connection::short_name;
use super::search::{Filter, found_table};
use super::terminal::{date, duration, fields, plain, remark, table};
use super::values::{Limit, name_of};
use super::{Action, Session, redrive};

const POLL_PAUSE: Duration = Duration::from_millis(250);
const SAMPLE_MAX: usize = 15;

#[derive(Args)]
pub struct Bulk {
    #[command(subcommand)]
    command: BulkCommand,
}

#[derive(Subcommand)]
enum BulkCommand {
    /// Redrive the matching executions that failed or timed out
    Redrive {
        #[command(flatten)]
        job: NewJob,
        /// Continue them on MACHINE's current definition, on MACHINE:VERSION or on MACHINE:ALIAS
        #[arg(long, requires = "machine", value_name = "MACHINE")]
        onto: Option<String>,
        /// Also take those that were stopped
        #[arg(long)]
        include_aborted: bool,
    },
    /// Stop the matching executions that are running
    Stop {
        #[command(flatten)]
        job: NewJob,
        /// The cause to record
        #[arg(long)]
        cause: Option<String>,
    },
    /// List the jobs
    List(Limit),
    /// Show a job's progress, and the executions that it could not take
    Describe { job: String },
    /// Show a job's progress until it ends
    Follow { job: String },
    /// End a job early. What it has done stays done
    Cancel { job: String },
}

#[derive(Args)]
#[command(mut_arg("machine", |machine| machine.required_unless_present("all_machines")))]
struct NewJob {
    #[command(flatten)]
    filter: Filter,
    /// Take the executions of every machine
    #[arg(long, conflicts_with = "machine")]
    all_machines: bool,
    /// Executions a second [default: 10]
    #[arg(long, value_parser = rate, value_name = "N")]
    rate: Option<f64>,
    /// List the executions that match, and start no job
    #[arg(long)]
    dry_run: bool,
    /// Count the matches, and ask before taking exactly those [default: on a terminal]
    #[arg(long, conflicts_with = "dry_run")]
    ask: bool,
    /// Do not ask
    #[arg(long, short, conflicts_with = "ask")]
    yes: bool,
    /// Show the job's progress until it ends, in place of printing its id
    #[arg(long, short, conflicts_with = "dry_run")]
    follow: bool,
}

impl Action for Bulk {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let server = &session.server;
        match self.command {
            BulkCommand::Redrive { job, onto, include_aborted } => {
                let onto_state_machine_arn = redrive::onto_arn(server, onto.as_deref()).await?;
                let (action, include_aborted) = (BulkAction::Redrive.into(), Some(include_aborted));
                job.start(
                    session,
                    StartBulkJobRequest {
                        action,
                        onto_state_machine_arn,
                        include_aborted,
                        ..Default::default()
                    },
                )
                .await
            }
            BulkCommand::Stop { job, cause } => {
                job.start(
                    session,
                    StartBulkJobRequest { action: BulkAction::Stop.into(), cause, ..Default::default() },
                )
                .await
            }
            BulkCommand::List(limit) => {
                let request = ListBulkJobsRequest { only_visible: Some(true), ..Default::default() };
                let jobs = limit.apply(server.list(request, limit.to_fetch()).await?);
                let rows = jobs.iter().map(|job| {
                    let (action, status) = (name_of(job.action()), name_of(job.status()));
                    [job.job_id.clone(), action, machine(job), status, date(job.start_date), progress(job)]
                });
                session.show(&jobs, || {
                    table(["JOB", "ACTION", "MACHINE", "STATUS", "STARTED", "PROGRESS"], rows)
                })
            }
            BulkCommand::Describe { job: job_id } => {
                show(session, &server.call(&DescribeBulkJobRequest { job_id }).await?.job.unwrap_or_default())
            }
            BulkCommand::Follow { job } => follow(session, job).await,
            BulkCommand::Cancel { job: job_id } => {
                show(session, &server.call(&CancelBulkJobRequest { job_id }).await?.job.unwrap_or_default())
            }
        }
    }
}

impl NewJob {
    async fn start(self, session: &Session, request: StartBulkJobRequest) -> Result<ExitCode> {
        let filter = self.filter.resolve(&session.server).await?;
        let mut request = StartBulkJobRequest { filter: Some(filter), rate: self.rate, ..request };
        if self.dry_run {
            return list_matches(session, &request).await;
        }
        if self.ask || (stdin().is_terminal() && !self.yes) {
            request.plan_id = Some(agreed_plan(session, &request).await?);
        }
        let job = session.server.call(&request).await?.job.unwrap_or_default();
        if !self.follow {
            return session.show(&job, || plain(&job.job_id));
        }
        remark(&format!("Started the job {}", plain(&job.job_id)));
        follow(session, job.job_id).await
    }
}

fn statuses_taken(request: &StartBulkJobRequest) -> Result<Vec<ExecutionStatus>> {
    use ExecutionStatus::{Aborted, Failed, Running, TimedOut, Unspecified};
    let action = request.action();
    Ok(match (action, request.filter.as_ref().map_or(Unspecified, ExecutionFilter::status)) {
        (BulkAction::Stop, Unspecified | Running) => vec![Running],
        (BulkAction::Redrive, Unspecified) if request.include_aborted() => vec![Failed, TimedOut, Aborted],
        (BulkAction::Redrive, Unspecified) => vec![Failed, TimedOut],
        (BulkAction::Redrive, status @ (Failed | TimedOut | Aborted)) => vec![status],
        (_, status) => bail!("a {} job takes no {} executions", name_of(action), name_of(status)),
    })
}

async fn list_matches(session: &Session, request: &StartBulkJobRequest) -> Result<ExitCode> {
    let (mut found, mut counts) = (Vec::new(), Vec::new());
    for status in statuses_taken(request)? {
        let filter = ExecutionFilter { status: status.into(), ..request.filter.clone().unwrap_or_default() };
        let search = SearchExecutionsRequest { filter: Some(filter), ..Default::default() };
        let matches = session.server.list(search, usize::MAX).await?;
        counts.push(format!("{} {}", matches.len(), name_of(status)));
        found.extend(matches);
    }
    let code = session.show(&found, || found_table(&found))?;
    remark(&counts.join(", "));
    Ok(code)
}

/// Shows what the job would take, and gives the id of that plan if the user agrees to it.
async fn agreed_plan(session: &Session, request: &StartBulkJobRequest) -> Result<String> {
    let statuses = statuses_taken(request)?;
    let is_taken = |found: &FoundExecution| {
        found.execution.as_ref().is_some_and(|item| statuses.contains(&item.status()))
    };
    let mut planning =
        PlanBulkJobRequest { action: request.action, filter: request.filter.clone(), next_token: None };
    let mut sample = Vec::new();
    let (id, counts) = loop {
        let page = session.server.call(&planning).await?;
        sample.extend(page.sample.into_iter().filter(is_taken).take(SAMPLE_MAX - sample.len()));
        match page.plan_id {
            Some(id) => break (id, page.counts.unwrap_or_default()),
            None => planning.next_token = page.next_token,
        }
    };
    let count_of = |status: &ExecutionStatus| match status {
        ExecutionStatus::Running => counts.running,
        ExecutionStatus::Failed => counts.failed,
        ExecutionStatus::TimedOut => counts.timed_out,
        _ => counts.aborted,
    };
    if counts.aborted > 0 && !statuses.contains(&ExecutionStatus::Aborted) {
        remark(&format!("{} ABORTED left out; --include-aborted takes them too", counts.aborted));
    }
    let total: i64 = statuses.iter().map(count_of).sum();
    if total == 0 {
        bail!("no execution matches, so no job was started");
    }
    let shares: Vec<_> =
        statuses.iter().map(|status| format!("{} {}", count_of(status), name_of(*status))).collect();
    remark(&format!("{}, such as:\n{}", shares.join(", "), found_table(&sample)));
    remark(&format!("{} these {total}? [y/N]", name_of(request.action())));
    let mut answer = String::new();
    stdin().read_line(&mut answer).into_diagnostic()?;
    if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        bail!("no job was started");
    }
    Ok(id)
}

/// Fails if the job was cancelled, or any execution refused it.
async fn follow(session: &Session, job_id: String) -> Result<ExitCode> {
    let style = ProgressStyle::with_template("{wide_bar} {msg}").into_diagnostic()?;
    let bar = ProgressBar::no_length().with_style(style);
    let request = DescribeBulkJobRequest { job_id };
    loop {
        let job = session.server.call_patiently(&request).await?.job.unwrap_or_default();
        if job.status() != BulkJobStatus::Running {
            bar.finish_and_clear();
            show(session, &job)?;
            let is_whole = job.status() == BulkJobStatus::Completed && job.refused_count == 0;
            return Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        // With no terminal there is no bar, and a log gets a line for each change.
        if bar.is_hidden() && bar.message() != progress(&job) {
            remark(&progress(&job));
        }
        bar.set_length(job.matched_count().max(1) as u64);
        bar.set_position((job.done_count + job.refused_count + job.skipped_count()) as u64);
        bar.set_message(progress(&job));
        tokio::time::sleep(POLL_PAUSE).await;
    }
}

fn show(session: &Session, job: &BulkJob) -> Result<ExitCode> {
    session.show(job, || {
        let mut lines = vec![
            ("Job", job.job_id.clone()),
            ("Action", name_of(job.action())),
            ("Machine", machine(job)),
            ("Status", name_of(job.status())),
            ("Progress", progress(job)),
            ("Rate", format!("{} a second", job.rate)),
            ("Started", date(job.start_date)),
            ("Duration", duration(job.start_date, job.stop_date)),
        ];
        lines.extend(job.onto_state_machine_arn.as_deref().map(|arn| ("Onto", short_name(arn))));
        lines.extend(job.requested_by.clone().map(|caller| ("Asked by", caller)));
        lines.extend(job.stop_reason.clone().map(|reason| ("Cancelled", reason)));
        let refusals = job.refusals.iter();
        lines.extend(refusals.map(|refusal| {
            ("Refused", format!("{}: {}", short_name(&refusal.execution_arn), refusal.reason))
        }));
        fields(&lines)
    })
}

fn machine(job: &BulkJob) -> String {
    let arn = job.filter.as_ref().and_then(|filter| filter.state_machine_arn.as_deref());
    arn.map_or_else(|| "(all)".to_owned(), short_name)
}

fn progress(job: &BulkJob) -> String {
    let total = job.matched_count.map(|count| format!(" of {count}")).unwrap_or_default();
    let skipped = job
        .skipped_count
        .filter(|count| *count > 0)
        .map(|count| format!(", {count} skipped"))
        .unwrap_or_default();
    format!("{}{total} done, {} refused{skipped}", job.done_count, job.refused_count)
}

/// JSON has no NaN or infinity, which would arrive as no rate at all.
fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0).ok_or("expected a number above 0")
}
