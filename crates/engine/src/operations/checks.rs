//! What an editor shows about a definition: the compiler's errors and the lint's warnings.

use std::collections::BTreeMap;

use stepwell_asl::{Diagnostic, Format, Severity};
use stepwell_integrations::ServiceRules;
use stepwell_lint::Rule;
use stepwell_proto::proto::{self, *};

use super::machines::Machines;
use crate::catalog::machine_type;
use crate::{ApiError, Result};

impl Machines {
    pub async fn check_definition(&self, request: CheckDefinitionRequest) -> Result<CheckDefinitionResponse> {
        let mut response = Err(ApiError::internal("the check could not be started"));
        self.heavy_work.run(&mut || response = check(&request));
        response
    }
}

fn check(request: &CheckDefinitionRequest) -> Result<CheckDefinitionResponse> {
    let allowed: Result<Vec<Rule>, _> = request.allow.iter().map(|name| name.parse()).collect();
    let allowed = allowed.map_err(|unknown| ApiError::validation(unknown.to_string()))?;
    let (text, format) = (&request.definition, if request.is_yaml { Format::Yaml } else { Format::Json });
    let machine_type = machine_type(request.r#type() == StateMachineType::Express);
    let checked = stepwell_lint::check(text, format, machine_type, &ServiceRules, &allowed);
    let offsets = utf16_offsets(text, &checked.diagnostics);
    let finding = |diagnostic: Diagnostic| {
        let span = diagnostic.span.unwrap_or_default();
        let [start, end] = [span.start, span.end].map(|byte| offsets.get(&byte).copied().unwrap_or(0));
        let severity = match diagnostic.severity {
            Severity::Error => proto::Severity::Error,
            Severity::Warning => proto::Severity::Warning,
        };
        Finding {
            severity: severity.into(),
            code: diagnostic.code.into(),
            message: diagnostic.message,
            fix: diagnostic.help,
            location: diagnostic.location,
            start,
            end,
        }
    };
    Ok(CheckDefinitionResponse {
        is_valid: checked.is_valid,
        json_definition: stepwell_asl::to_json(text, format).ok(),
        findings: checked.diagnostics.into_iter().map(finding).collect(),
    })
}

/// The ends of every span, from bytes to UTF-16 code units, in one pass over the text.
fn utf16_offsets(text: &str, diagnostics: &[Diagnostic]) -> BTreeMap<usize, i32> {
    let spans = diagnostics.iter().filter_map(|diagnostic| diagnostic.span.as_ref());
    let mut offsets: BTreeMap<_, _> = spans.flat_map(|span| [(span.start, 0), (span.end, 0)]).collect();
    let (mut passed_bytes, mut passed_units) = (0, 0);
    for (&byte, units) in &mut offsets {
        passed_units += text.get(passed_bytes..byte).map_or(0, |part| part.encode_utf16().count());
        (passed_bytes, *units) = (byte, passed_units as i32);
    }
    offsets
}
