//! Arithmetic and randomness.

use stepwell_json::Value;
use stepwell_jsonata::JavaRandom;

use super::functions::{Call, Outcome, invalid};

const RANGE_LENGTH_MAX: usize = 1000;

pub(super) fn add(call: &mut Call<'_>) -> Outcome {
    let operand = |position| {
        i32::try_from(call.integer(position)?).map_err(|_| invalid("each operand must fit in 32 bits"))
    };
    let sum = operand(0)?.checked_add(operand(1)?).ok_or_else(|| invalid("the sum must fit in 32 bits"))?;
    Ok(i64::from(sum).into())
}

pub(super) fn range(call: &mut Call<'_>) -> Outcome {
    let (first, last, step) = (call.integer(0)?, call.integer(1)?, call.integer(2)?);
    if step == 0 {
        return Err(invalid("the step must not be zero"));
    }
    let items: Vec<Value> = std::iter::successors(Some(first), |item| item.checked_add(step))
        .take_while(|item| if step > 0 { *item <= last } else { *item >= last })
        .take(RANGE_LENGTH_MAX + 1)
        .map(Value::from)
        .collect();
    if items.len() > RANGE_LENGTH_MAX {
        return Err(invalid(format!("the range has more than {RANGE_LENGTH_MAX} items")));
    }
    call.work.spend(items.len())?;
    Ok(items.into())
}

pub(super) fn random(call: &mut Call<'_>) -> Outcome {
    let (start, end) = (call.integer(0)?, call.integer(1)?);
    if start >= end {
        return Err(invalid("the start must be less than the end"));
    }
    let width = end.abs_diff(start);
    let offset = match call.arguments {
        [_, _, _] => JavaRandom::new(call.integer(2)?).below(width),
        _ => call.environment.random() % width,
    };
    Ok(start.saturating_add_unsigned(offset).into())
}

pub(super) fn uuid(call: &mut Call<'_>) -> Outcome {
    let bits = u128::from(call.environment.random()) << 64 | u128::from(call.environment.random());
    Ok(uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid().to_string().into())
}
