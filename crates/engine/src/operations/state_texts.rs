//! States as a definition writes them, for showing and comparing.

use std::collections::BTreeMap;
use std::sync::Arc;

use stepwell_json::Value;

/// The members of a state that hold blocks.
const NESTING: [&str; 3] = ["Branches", "ItemProcessor", "Iterator"];

/// At every depth, by name.
pub(super) fn states_of(definition: &str) -> BTreeMap<Arc<str>, Value> {
    let (mut states, mut blocks) = (BTreeMap::new(), Vec::from_iter(stepwell_json::parse(definition)));
    while let Some(block) = blocks.pop() {
        for (name, state) in block.get("States").and_then(Value::as_object).into_iter().flatten() {
            blocks.extend(NESTING.iter().filter_map(|member| state.get(member)).flat_map(blocks_in).cloned());
            states.insert(Arc::clone(name), state.clone());
        }
    }
    states
}

/// The state without those inside it.
pub(super) fn own_fields(state: &Value) -> Value {
    let hollow = |block: &Value| Value::object(members(block).filter(|(member, _)| &**member != "States"));
    Value::object(members(state).map(|(member, value)| {
        let hollowed =
            NESTING.contains(&&*member).then(|| Vec::from_iter(blocks_in(&value).iter().map(hollow)));
        (member, hollowed.map_or(value, Value::from))
    }))
}

fn blocks_in(member: &Value) -> &[Value] {
    member.as_array().unwrap_or(std::slice::from_ref(member))
}

fn members(object: &Value) -> impl Iterator<Item = (Arc<str>, Value)> {
    object.as_object().into_iter().flatten().map(|(member, value)| (Arc::clone(member), value.clone()))
}
