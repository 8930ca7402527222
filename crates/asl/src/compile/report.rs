use std::cell::{Cell, OnceCell, RefCell};

use crate::diagnostic::SCHEMA;
use crate::{Diagnostic, Severity};

/// Of each severity. AWS's API returns at most 100.
const DIAGNOSTICS_MAX: usize = 1000;

/// Comparing each wrong name with each right one is quadratic, so all suggestions share this.
const COMPARED_LETTER_PAIRS_MAX: usize = 2_000_000;

/// The problems found so far.
#[derive(Default)]
pub(super) struct Report {
    errors: RefCell<Vec<Diagnostic>>,
    warnings: RefCell<Vec<Diagnostic>>,
    /// If set, it is all that is reported.
    sole_error: OnceCell<Diagnostic>,
    compared_letter_pairs: Cell<usize>,
}

impl Report {
    pub fn add(&self, severity: Severity, describe: impl FnOnce() -> Diagnostic) {
        let list = match severity {
            Severity::Error => &self.errors,
            Severity::Warning => &self.warnings,
        };
        if list.borrow().len() < DIAGNOSTICS_MAX {
            let diagnostic = Diagnostic { severity, ..describe() };
            list.borrow_mut().push(diagnostic);
        }
    }

    /// For an error at which AWS stops checking.
    pub fn add_alone(&self, error: Diagnostic) {
        self.sole_error.get_or_init(|| error);
    }

    pub fn has_errors(&self) -> bool {
        self.sole_error.get().is_some() || !self.errors.borrow().is_empty()
    }

    /// In AWS's order: errors of the schema, other errors, and then warnings.
    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        if let Some(error) = self.sole_error.into_inner() {
            return vec![error];
        }
        let mut errors = self.errors.into_inner();
        errors.sort_by_key(|error| error.code != SCHEMA);
        [errors, self.warnings.into_inner()].concat()
    }

    /// Advice to write the name most like `wrong`, if one is close.
    pub fn suggest<'a>(&self, wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let distance_max = wrong.len().div_ceil(4).min(3);
        let mut nearest = None;
        for name in names {
            let compared = self
                .compared_letter_pairs
                .get()
                .saturating_add((wrong.len() + 1).saturating_mul(name.len() + 1));
            self.compared_letter_pairs.set(compared);
            if compared > COMPARED_LETTER_PAIRS_MAX {
                return None;
            }
            let distance = strsim::osa_distance(&wrong.to_lowercase(), &name.to_lowercase());
            if distance <= distance_max && nearest.is_none_or(|(least, _)| distance < least) {
                nearest = Some((distance, name));
            }
        }
        nearest.map(|(_, name)| format!("Did you mean '{name}'?"))
    }
}
