//! Functions on arrays and objects.

use std::collections::HashMap;

use stepwell_json::Value;

use super::functions::{Call, Outcome, invalid};

pub(super) fn array(call: &mut Call<'_>) -> Outcome {
    Ok(call.arguments.to_vec().into())
}

pub(super) fn contains(call: &mut Call<'_>) -> Outcome {
    Ok(call.work.contains(call.array(0)?, call.value(1))?.into())
}

pub(super) fn get_item(call: &mut Call<'_>) -> Outcome {
    let (items, index) = (call.array(0)?, call.integer(1)?);
    let index = usize::try_from(index).map_err(|_| invalid("the index must not be negative"))?;
    // As on AWS, an index past the end is no error.
    Ok(items.get(index).cloned().unwrap_or(Value::Null))
}

pub(super) fn length(call: &mut Call<'_>) -> Outcome {
    Ok((call.array(0)?.len() as i64).into())
}

pub(super) fn partition(call: &mut Call<'_>) -> Outcome {
    let items = call.array(0)?;
    let size = usize::try_from(call.integer(1)?).ok().filter(|size| *size > 0);
    let chunks = items.chunks(size.ok_or_else(|| invalid("the chunk size must be positive"))?);
    call.work.spend(items.len() + 2 * chunks.len())?;
    Ok(chunks.map(|chunk| chunk.to_vec().into()).collect::<Vec<Value>>().into())
}

pub(super) fn unique(call: &mut Call<'_>) -> Outcome {
    let mut seen: HashMap<u64, Vec<&Value>> = HashMap::new();
    let mut kept = Vec::new();
    for item in call.array(0)? {
        let alike = seen.entry(call.work.fingerprint(item)?).or_default();
        if !call.work.contains(alike.iter().copied(), item)? {
            alike.push(item);
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

pub(super) fn merge(call: &mut Call<'_>) -> Outcome {
    let (base, overrides) = (call.object(0)?, call.object(1)?);
    if call.value(2).as_bool() != Some(false) {
        return Err(invalid("the third argument must be false, as only a shallow merge is supported"));
    }
    call.work.spend_on_object(base.len() + overrides.len())?;
    let mut merged = base.clone();
    for (key, value) in overrides {
        call.work.spend_on_text(key)?;
        merged.insert(key.clone(), value.clone());
    }
    Ok(merged.into())
}
