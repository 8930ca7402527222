//! `stepwell redrive`.

use std::collections::HashMap;
use std::process::ExitCode;

use clap::Args;
use miette::{Result, bail};
use stepwell_proto::proto::{
    DescribeStateMachineAliasRequest, Fix, FixDetails, OpenState, PlanRedriveRequest, PlanRedriveResponse,
    PollExecutionHistoryRequest, RedriveAction, RedriveExecutionRequest, RedriveExecutionResponse,
    RedriveOntoFixRequest,
};

use super::connection::{Connection, Named, short_name};
use super::terminal::{plain, table};
use super::values::Input;
use super::{Action, Session, follow};

#[derive(Args)]
#[command(mut_arg("input", |input| input.help("A corrected input for the state that failed, or file://PATH")))]
pub struct Redrive {
    /// MACHINE/NAME or an ARN
    execution: String,
    /// Continue on another definition of its machine: MACHINE for the current one, MACHINE:VERSION or MACHINE:ALIAS
    #[arg(long, value_name = "MACHINE")]
    onto: Option<String>,
    #[command(flatten)]
    input: Input,
    /// Which state takes the input, if several failed: its visit in the plan
    #[arg(long, requires = "Input", value_name = "ID")]
    visit: Option<i64>,
    /// Show the plan, and change nothing. Exits with 1 if the redrive would be refused
    #[arg(long)]
    dry_run: bool,
    /// Refuse if the plan with this id, from --dry-run, is out of date
    #[arg(long, conflicts_with = "dry_run", value_name = "ID")]
    plan: Option<String>,
    /// Show its progress until it closes, and print its output
    #[arg(long, short, conflicts_with = "dry_run")]
    follow: bool,
}

impl Action for Redrive {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let (server, input) = (&session.server, self.input.read()?);
        let execution_arn = server.execution_arn(&self.execution).await?;
        let state_machine_arn = onto_arn(server, self.onto.as_deref()).await?;
        let fix =
            Some(Fix { state_machine_arn, input, visit_id: self.visit }).filter(|fix| *fix != Fix::default());
        if self.dry_run {
            let plan = server.call(&PlanRedriveRequest { execution_arn, fix }).await?;
            session.show(&plan, || plan_text(&plan))?;
            return Ok(if plan.is_redrivable { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        if self.follow {
            let seen_event_id = latest_event_id(server, execution_arn.clone()).await?;
            redrive(server, execution_arn.clone(), fix, self.plan).await?;
            return follow::follow(session, execution_arn, seen_event_id).await;
        }
        let name = plain(&short_name(&execution_arn));
        session.show(&redrive(server, execution_arn, fix, self.plan).await?, || format!("Redrove {name}"))
    }
}

/// A redrive with no fix needs only AWS's permission.
async fn redrive(
    server: &Connection,
    execution_arn: String,
    fix: Option<Fix>,
    plan_id: Option<String>,
) -> Result<RedriveExecutionResponse> {
    if fix.is_none() && plan_id.is_none() {
        return Ok(server.call(&RedriveExecutionRequest { execution_arn, client_token: None }).await?);
    }
    let redriven =
        server.call(&RedriveOntoFixRequest { execution_arn, fix, client_token: None, plan_id }).await?;
    Ok(RedriveExecutionResponse { redrive_date: redriven.redrive_date })
}

async fn latest_event_id(server: &Connection, execution_arn: String) -> Result<i64> {
    let request = PollExecutionHistoryRequest {
        execution_arn,
        include_execution_data: Some(false),
        max_results: 1,
        ..Default::default()
    };
    Ok(server.call(&request).await?.latest_event_id)
}

/// An alias stands for the one version that it routes to.
pub(super) async fn onto_arn(server: &Connection, name: Option<&str>) -> Result<Option<String>> {
    let Some(name) = name else { return Ok(None) };
    let arn = server.machine_arn(name).await?;
    if Named::by(&arn) != Named::Alias {
        return Ok(Some(arn));
    }
    let alias = server.call(&DescribeStateMachineAliasRequest { state_machine_alias_arn: arn }).await?;
    match alias.routing_configuration.into_iter().find(|route| route.weight == 100) {
        Some(route) => Ok(Some(route.state_machine_version_arn)),
        None => bail!("the alias {} routes to two versions: name one of them", plain(name)),
    }
}

fn plan_text(plan: &PlanRedriveResponse) -> String {
    let mut lines = vec![match plan.is_redrivable {
        true => "It can be redriven. The states that have exited keep their results.".to_owned(),
        false => format!("It cannot be redriven: {}", plain(plan.reason())),
    }];
    lines.extend(plan.fix.iter().flat_map(changes).map(|change| format!("- {}", plain(&change))));
    let mut depths = HashMap::new();
    let rows = plan.open_states.iter().map(|state| {
        let depth = depths.get(&state.parent_visit_id()).map_or(0, |depth| depth + 1);
        depths.extend(state.visit_id.map(|visit| (visit, depth)));
        let place = state.index.map(|index| format!("[{index}] ")).unwrap_or_default();
        [
            format!("{}{place}{}", "  ".repeat(depth), state.state_name),
            state.visit_id.map(|visit| visit.to_string()).unwrap_or_default(),
            if state.has_failed { "failed" } else { "interrupted" }.to_owned(),
            action(state),
        ]
    });
    if !plan.open_states.is_empty() {
        lines.push(table(["STATE", "VISIT", "WAS", "WILL"], rows));
    }
    let unlisted = i64::from(plan.open_state_count) - plan.open_states.len() as i64;
    lines.extend((unlisted > 0).then(|| format!("and {unlisted} more")));
    for state in &plan.open_states {
        lines.extend(state.failed_children.iter().map(|child| {
            plain(&format!("{}[{}] failed: {}", state.state_name, child.index, child.execution_arn))
        }));
    }
    lines.extend(
        plan.is_redrivable.then(|| format!("To do this and nothing else, add --plan {}", plan.plan_id)),
    );
    lines.join("\n")
}

fn action(state: &OpenState) -> String {
    match state.action() {
        RedriveAction::Continue => format!("keep {} and run {}", state.kept_count(), state.run_count()),
        RedriveAction::Finish => "keep its result, and compute its output again".to_owned(),
        _ if state.visit_id.is_none() => "run for the first time".to_owned(),
        RedriveAction::Rerun | RedriveAction::Unspecified => "run again".to_owned(),
    }
}

/// What a fix does, as phrases.
pub(super) fn changes(fix: &FixDetails) -> Vec<String> {
    let mut phrases: Vec<_> =
        fix.state_machine_arn.iter().map(|arn| format!("moves onto {}", short_name(arn))).collect();
    for (verb, states) in
        [("changes", &fix.changed_states), ("adds", &fix.added_states), ("removes", &fix.removed_states)]
    {
        phrases.extend((!states.is_empty()).then(|| format!("{verb} {}", states.join(", "))));
    }
    phrases.extend(fix.corrected_state.iter().map(|state| format!("corrects the input of {state}")));
    phrases.extend(fix.bulk_job_id.iter().map(|job| format!("in the bulk job {job}")));
    phrases.extend(fix.requested_by.iter().map(|caller| format!("asked for by {caller}")));
    phrases
}
