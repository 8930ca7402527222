use serde_json::{Value as Json, json};
use stepwell_asl::{
    AnyTask, Environment, Flow, Machine, MachineType, QueryError, Severity, compile, compile_checked,
};
use stepwell_json::Value;
use stepwell_jsonata::{Budget, EvaluationError, Expression, Scope};

pub const FUNCTION: &str = "arn:aws:lambda:us-east-1:123456789012:function:charge";

/// Has the variable `$order`, a small context object, and `input` as `$states.input`.
#[derive(Default)]
pub struct World {
    pub input: Value,
    pub context_reads: usize,
    draws: u64,
}

impl Environment for World {
    fn payload_bytes_max(&self) -> usize {
        stepwell_json::AWS_PAYLOAD_BYTES_MAX
    }

    fn context(&mut self) -> Value {
        self.context_reads += 1;
        json!({"Execution": {"Name": "run-1"}}).into()
    }

    fn variable(&mut self, name: &str) -> Option<Value> {
        (name == "order").then(|| json!({"id": 7, "lines": ["tea", "jam"]}).into())
    }

    fn random(&mut self) -> u64 {
        self.draws += 1;
        self.draws.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn evaluate(&mut self, expression: &Expression) -> Result<Option<Value>, EvaluationError> {
        expression.evaluate(self, Budget::QUICK)
    }
}

impl Scope for World {
    fn variable(&mut self, name: &str) -> Option<Value> {
        Environment::variable(self, name)
    }

    fn states(&mut self, field: &str) -> Option<Value> {
        (field == "input").then(|| self.input.clone())
    }

    fn now(&self) -> i64 {
        0
    }

    fn random(&mut self) -> u64 {
        Environment::random(self)
    }
}

impl World {
    pub fn with_input(input: &Value) -> Self {
        Self { input: input.clone(), ..Self::default() }
    }
}

/// `base` with the members of `more`.
pub fn with(mut base: Json, more: Json) -> Json {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// A block whose only state is `name`.
pub fn block(name: &str, state: Json) -> Json {
    json!({"StartAt": name, "States": {name: state}})
}

pub fn pass(fields: Json) -> Json {
    with(json!({"Type": "Pass", "End": true}), fields)
}

pub fn task(fields: Json) -> Json {
    with(json!({"Type": "Task", "Resource": FUNCTION, "End": true}), fields)
}

pub fn jsonata(state: Json) -> Json {
    with(state, json!({"QueryLanguage": "JSONata"}))
}

/// A Choice state `A` with one rule.
pub fn choice(rule: Json, fields: Json) -> Json {
    let state = with(json!({"Type": "Choice", "Choices": [with(rule, json!({"Next": "B"}))]}), fields);
    json!({"StartAt": "A", "States": {"A": state, "B": {"Type": "Succeed"}}})
}

pub fn map(config: Json, fields: Json) -> Json {
    let processor = with(block("Item", pass(json!({}))), json!({"ProcessorConfig": config}));
    with(json!({"Type": "Map", "ItemProcessor": processor, "End": true}), fields)
}

pub fn distributed_map(fields: Json) -> Json {
    map(json!({"Mode": "DISTRIBUTED", "ExecutionType": "EXPRESS"}), fields)
}

/// Compiles it as a stored definition.
#[track_caller]
pub fn machine(definition: &Json) -> Machine {
    let compiled = compile(&definition.to_string(), MachineType::Standard);
    compiled.machine.unwrap_or_else(|| panic!("{:#?}", compiled.diagnostics))
}

/// Each error in a new definition, as AWS lists it. Checks that there is a machine only if there is no error.
pub fn errors_as(definition: &str, machine_type: MachineType) -> Vec<String> {
    let compiled = compile_checked(definition, machine_type, &AnyTask);
    let errors = compiled.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
    let errors: Vec<_> = errors.map(ToString::to_string).collect();
    assert_eq!(compiled.machine.is_some(), errors.is_empty(), "{definition}");
    errors
}

pub fn errors(definition: &Json) -> Vec<String> {
    errors_as(&definition.to_string(), MachineType::Standard)
}

/// Evaluates a Pass state's `Parameters` or `Output`.
pub fn evaluate(state: Json, world: &mut World) -> Result<Value, QueryError> {
    let machine = machine(&block("A", state));
    let template = match &machine[machine.root.start].flow {
        Flow::JsonPath(flow) => &flow.parameters,
        Flow::Jsonata(flow) => &flow.output,
    };
    template.as_ref().unwrap().evaluate(&world.input.clone(), world)
}
