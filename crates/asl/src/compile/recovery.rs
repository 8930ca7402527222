//! `Retry` and `Catch`.

use super::COUNT_MAX;
use super::field::Field;
use super::fields::{Fields, Language};
use super::queries::{Outcome, result_path};
use super::state::StateReader;
use crate::{Catcher, Retrier};

/// 366 days.
const DELAY_SECONDS_MAX: u64 = 31_622_400;

impl<'a> StateReader<'a, '_> {
    pub fn recovery(&mut self, fields: &mut Fields<'a>) -> (Vec<Retrier>, Vec<Catcher>) {
        let retriers = handlers(fields, "Retry", |fields, error_equals| Some(retrier(fields, error_equals)));
        if retriers.iter().any(|retrier| retrier.interval_seconds == 0) {
            self.compiler.needs_format_2 = Some("an IntervalSeconds of 0");
        }
        let catchers = handlers(fields, "Catch", |fields, error_equals| self.catcher(fields, error_equals));
        (retriers, catchers)
    }

    fn catcher(&mut self, fields: &mut Fields<'a>, error_equals: Vec<String>) -> Option<Catcher> {
        let next = fields.require("Next").and_then(|next| self.transition(&next));
        let assign = self.assign(fields, Outcome::ErrorOutput);
        let result_path = result_path(fields.take_in(Language::JsonPath, "ResultPath"));
        let output = self.output(fields, Outcome::ErrorOutput);
        Some(Catcher { error_equals, next: next?, assign, result_path, output })
    }
}

/// The fields are read in the order in which AWS reports their faults.
fn retrier(fields: &mut Fields<'_>, error_equals: Vec<String>) -> Retrier {
    let max_attempts = fields.read("MaxAttempts", |field| u32::try_from(field.integer(0..=COUNT_MAX)?).ok());
    Retrier {
        error_equals,
        interval_seconds: fields.read("IntervalSeconds", |field| field.integer(0..=COUNT_MAX)).unwrap_or(1),
        max_attempts: max_attempts.unwrap_or(3),
        backoff_rate: fields
            .read("BackoffRate", |field| field.number(1.0..=f64::from(f32::MAX)))
            .unwrap_or(2.0),
        max_delay_seconds: fields.read("MaxDelaySeconds", |field| field.integer(1..=DELAY_SECONDS_MAX)),
        full_jitter: fields
            .read("JitterStrategy", |field| field.one_of(&[("NONE", false), ("FULL", true)]))
            .unwrap_or(false),
    }
}

/// Reads the list at `key`, giving `read` each item with its `ErrorEquals`.
fn handlers<'a, T>(
    state: &mut Fields<'a>,
    key: &'static str,
    mut read: impl FnMut(&mut Fields<'a>, Vec<String>) -> Option<T>,
) -> Vec<T> {
    let items = state.read(key, Field::items).unwrap_or_default();
    let handler = |(index, item)| {
        let mut fields = Fields::commented(item, state.language)?;
        let names =
            fields.require("ErrorEquals").and_then(|names| error_names(&names, index + 1 == items.len()));
        let handler = read(&mut fields, names.unwrap_or_default());
        fields.finish();
        handler
    };
    items.iter().enumerate().filter_map(handler).collect()
}

fn error_names(field: &Field<'_>, in_last_handler: bool) -> Option<Vec<String>> {
    let may_match_all = in_last_handler && field.items()?.len() == 1;
    field.non_empty_list(|item| {
        let name = Some(item.string()?).filter(|name| may_match_all || *name != "States.ALL");
        item.check(name.map(str::to_owned), "States.ALL must appear alone and at end of list")
    })
}
