use stepwell_json::Value;
use stepwell_jsonata::EvaluationError;

/// What a query reads besides its input.
pub trait Environment {
    /// The context object. Asked for only by a path that starts with `$$`.
    fn context(&mut self) -> Value;

    fn variable(&mut self, name: &str) -> Option<Value>;

    fn random(&mut self) -> u64;

    /// What a query may read and build grows with it.
    fn payload_bytes_max(&self) -> usize;

    /// Evaluates JSONata, with the `$states` and the budget that suit the caller.
    fn evaluate(
        &mut self,
        expression: &stepwell_jsonata::Expression,
    ) -> Result<Option<Value>, EvaluationError>;
}
