//! Checking a definition, to store it or only to report on it.

use stepwell_asl::{Diagnostic, Severity, compile_checked};
use stepwell_integrations::ServiceRules;
use stepwell_proto::proto::{self, *};

use super::machines::Machines;
use crate::catalog::{RevisionDocument, machine_type};
use crate::{ApiError, ErrorKind, Result};

const DIAGNOSTICS_MAX: usize = 100;

impl Machines {
    pub async fn validate_state_machine_definition(
        &self,
        request: ValidateStateMachineDefinitionRequest,
    ) -> Result<ValidateStateMachineDefinitionResponse> {
        let machine_type = machine_type(request.r#type() == StateMachineType::Express);
        let compiled = compile_checked(&request.definition, machine_type, &ServiceRules);
        let wants_warnings = request.severity() == proto::Severity::Warning;
        let count =
            usize::try_from(request.max_results).ok().filter(|count| *count > 0).unwrap_or(DIAGNOSTICS_MAX);
        let mut wanted = compiled.diagnostics.into_iter().filter(|found| wants_warnings || is_error(found));
        Ok(ValidateStateMachineDefinitionResponse {
            result: if compiled.machine.is_some() { ValidationResult::Ok } else { ValidationResult::Fail }
                .into(),
            diagnostics: wanted.by_ref().take(count).map(describe).collect(),
            truncated: wanted.next().is_some(),
        })
    }

    /// Refuses to store a definition that is invalid, that has a role with no table, or that some node of
    /// the cluster could not run.
    pub(super) async fn check_new_definition(&self, revision: &RevisionDocument) -> Result<()> {
        let compiled =
            compile_checked(&revision.definition, machine_type(revision.is_express), &ServiceRules);
        let machine = compiled.machine.ok_or_else(|| invalid_definition(&compiled.diagnostics))?;
        self.roles.check_roles(Some(&revision.role_arn), &machine)?;
        match machine.needs_format_2 {
            Some(syntax) => self.cluster.require_format(2, &format!("A definition with {syntax}")).await,
            None => Ok(()),
        }
    }
}

pub(super) fn invalid_definition(diagnostics: &[Diagnostic]) -> ApiError {
    let errors = diagnostics.iter().filter(|found| is_error(found)).take(DIAGNOSTICS_MAX);
    ApiError::about(
        ErrorKind::InvalidDefinition,
        errors.map(Diagnostic::to_string).collect::<Vec<_>>().join(", "),
    )
}

fn is_error(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity == Severity::Error
}

fn describe(diagnostic: Diagnostic) -> proto::Diagnostic {
    proto::Diagnostic {
        severity: if is_error(&diagnostic) { proto::Severity::Error } else { proto::Severity::Warning }
            .into(),
        code: diagnostic.code.into(),
        message: diagnostic.message,
        location: diagnostic.location,
    }
}
