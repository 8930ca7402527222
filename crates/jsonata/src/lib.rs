//! JSONata 2.0.6 as Step Functions offers it, under a budget.
//!
//! `syntax` turns text into a tree, `evaluator` walks it, and `functions` holds the built-ins. All
//! that an evaluation does or holds is counted by the meter in `budget`, regular expressions
//! included, so no expression can run long, fill the memory or overflow the stack.

mod budget;
mod error;
mod evaluator;
mod functions;
mod item;
mod java_random;
mod outline;
mod pictures;
mod references;
mod regex;
mod syntax;

use std::collections::HashSet;

use stepwell_json::Value;

pub use budget::{Budget, FULL_STACK_BYTES};
pub use error::{EvaluationError, SyntaxError};
pub use java_random::JavaRandom;
pub use outline::Outline;
pub use references::References;

/// A parsed expression, ready to be evaluated any number of times.
#[derive(Debug)]
pub struct Expression {
    tree: syntax::Tree,
    references: References,
}

/// What an expression can see of the workflow around it.
pub trait Scope {
    /// A workflow variable.
    fn variable(&mut self, name: &str) -> Option<Value>;
    /// `$states.<field>`. Bare `$states` is built from `input`, `result`, `errorOutput` and `context`.
    fn states(&mut self, field: &str) -> Option<Value>;
    /// Milliseconds since the epoch.
    fn now(&self) -> i64;
    fn random(&mut self) -> u64;
}

impl Expression {
    /// Parses the text between `{%` and `%}`.
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let tree = syntax::parse(text)?;
        let references = References::of(&tree);
        Ok(Self { tree, references })
    }

    pub fn references(&self) -> &References {
        &self.references
    }

    pub fn outline(&self) -> Outline<'_> {
        outline::of(&self.tree)
    }

    /// The variables that it reads and nowhere binds, which can only be the workflow's.
    pub fn workflow_variables(&self) -> Vec<&str> {
        let variables = self.tree.variables.iter().zip(references::ever_bound(&self.tree));
        let bound: HashSet<&str> =
            variables.filter_map(|(variable, is_bound)| is_bound.then_some(&*variable.name)).collect();
        self.references.variables.iter().map(String::as_str).filter(|name| !bound.contains(name)).collect()
    }

    /// `Ok(None)` is JSONata's "undefined". A function in the result is an error. The result may
    /// share one part many times over, so write it with [`stepwell_json::to_text`].
    pub fn evaluate(&self, scope: &mut dyn Scope, budget: Budget) -> Result<Option<Value>, EvaluationError> {
        evaluator::evaluate(&self.tree, scope, &budget::Meter::new(budget)).map_err(|error| *error)
    }
}
