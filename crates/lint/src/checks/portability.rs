//! What works here, and would fail on AWS.

use stepwell_asl::{Flow, Intrinsic, Path, Place, State};

use crate::Rule;
use crate::report::{Report, Warning};
use crate::wording::shortened;

/// The fields of a state that hold other states, or that are never evaluated.
const PASSED_OVER: [&str; 4] = ["Branches", "ItemProcessor", "Iterator", "Result"];

pub fn check(state: &State, place: &Place<'_>, report: &mut Report<'_>) {
    let Flow::JsonPath(_) = state.flow else { return };
    let mut pending = place.children();
    pending.retain(|field| field.key().is_some_and(|key| !PASSED_OVER.contains(&key)));
    while let Some(place) = pending.pop() {
        pending.extend(place.children());
        let holds_query = |key: &str| key.ends_with(".$") || key.ends_with("Path") || key == "Variable";
        if let Some(text) =
            place.text().filter(|text| place.key().is_some_and(holds_query) && calls_length(text))
        {
            report.warn(Rule::LengthFailsOnAws, state, &place, || Warning {
                message: format!(
                    "'{}' works here, but on AWS .length() finds nothing, which fails the state.",
                    shortened(text)
                ),
                fix: "Use States.ArrayLength, in a field whose name ends with '.$'.".into(),
            });
        }
    }
}

fn calls_length(query: &str) -> bool {
    Path::parse(query).is_some_and(|path| path.calls_length())
        || Intrinsic::parse(query).is_some_and(|call| call.paths().into_iter().any(Path::calls_length))
}
