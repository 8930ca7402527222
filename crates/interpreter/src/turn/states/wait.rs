use stepwell_asl::{Dynamic, QueryError, Wait, parse_timestamp};

use crate::limits::WAIT_SECONDS_MAX;
use crate::state::{Frame, Phase};
use crate::turn::fields::{Computed, lenient_integer, unquoted};
use crate::turn::flow::Data;
use crate::turn::{Outcome, Runner};

const TIMESTAMP_FORMAT: &str = "ISO-8601 extended offset date-time format string";

impl Runner<'_> {
    pub(in crate::turn) fn begin_wait(&mut self, frame: &mut Frame, wait: &Wait) -> Outcome {
        let input = self.effective_input(frame)?;
        let delay_ms = match wait {
            Wait::Seconds(seconds) => self.wait_seconds(frame, seconds, &input)?.saturating_mul(1000),
            Wait::Timestamp(timestamp) => {
                let at = self.wait_timestamp(frame, timestamp, &input)?;
                // AWS drops the milliseconds.
                u64::try_from((at - at.rem_euclid(1000)).saturating_sub(self.now)).unwrap_or(0)
            }
        };
        if delay_ms / 1000 > WAIT_SECONDS_MAX {
            return Err(QueryError::runtime("Wait state delay is too long.").into());
        }
        frame.phase = Phase::Waiting { until: self.after_delay(delay_ms as f64) };
        Ok(())
    }

    fn wait_seconds(&mut self, frame: &Frame, field: &Dynamic<u64>, input: &Data) -> Outcome<u64> {
        let computed = self.compute(frame, field, input)?;
        let (seconds, subject, shown) = match &computed {
            Computed::Constant(seconds) => return Ok(**seconds),
            Computed::Path(path, value) => (
                lenient_integer(value),
                "SecondsPath parameter",
                format!("{} == {}", path.text(), unquoted(value)),
            ),
            Computed::Expression(expression, value) => {
                let seconds = value.as_i64().ok_or_else(|| expression.unexpected_type("integer", value))?;
                (Some(seconds), "Seconds field", seconds.to_string())
            }
        };
        let fault = match seconds.map(u64::try_from) {
            Some(Ok(seconds)) => return Ok(seconds),
            Some(Err(_)) => "references a negative value",
            None => "cannot be parsed as a long value",
        };
        Err(computed.error(format!("The {subject} {fault}: {shown}")))
    }

    fn wait_timestamp(&mut self, frame: &Frame, field: &Dynamic<i64>, input: &Data) -> Outcome<i64> {
        let computed = self.compute(frame, field, input)?;
        match &computed {
            Computed::Constant(at) => Ok(**at),
            Computed::Path(path, value) => value.as_str().and_then(lenient_timestamp).ok_or_else(|| {
                let (path, value) = (path.text(), unquoted(value));
                computed.error(format!(
                    "The TimestampPath parameter does not reference a valid {TIMESTAMP_FORMAT}: {path} == {value}"
                ))
            }),
            Computed::Expression(expression, value) => {
                let text = value.as_str().ok_or_else(|| expression.unexpected_type("string", value))?;
                parse_timestamp(text).ok_or_else(|| {
                    computed.error(format!("The Timestamp field cannot be parsed as an {TIMESTAMP_FORMAT}: {text}"))
                })
            }
        }
    }
}

/// `TimestampPath` also takes a small `z`.
fn lenient_timestamp(text: &str) -> Option<i64> {
    parse_timestamp(text).or_else(|| parse_timestamp(&format!("{}Z", text.strip_suffix('z')?)))
}
