//! Values as text, in the ways of AWS's intrinsic functions, which are Java's.

use stepwell_json::{Number, TooBig, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Json,
    /// As Java's collections print themselves: `{a=1, b=[x, y]}`.
    Collections,
}

impl Style {
    pub fn text_of(self, value: &Value, payload_bytes_max: usize) -> Result<String, TooBig> {
        let mut text = String::new();
        self.write(value, &mut text, payload_bytes_max).map(|()| text)
    }

    pub fn write(self, value: &Value, text: &mut String, payload_bytes_max: usize) -> Result<(), TooBig> {
        let (comma, colon) = if self == Self::Json { (",", ":") } else { (", ", "=") };
        match value {
            Value::String(string) if self == Self::Collections => text.push_str(string),
            Value::Number(Number::Float(float)) => text.push_str(&decimal_text(*float)),
            Value::Array(items) => {
                text.push('[');
                for (index, item) in items.iter().enumerate() {
                    text.push_str(if index > 0 { comma } else { "" });
                    self.write(item, text, payload_bytes_max)?;
                }
                text.push(']');
            }
            Value::Object(members) => {
                text.push('{');
                for (index, (key, member)) in members.iter().enumerate() {
                    text.push_str(if index > 0 { comma } else { "" });
                    self.write(&Value::String(key.clone()), text, payload_bytes_max)?;
                    text.push_str(colon);
                    self.write(member, text, payload_bytes_max)?;
                }
                text.push('}');
            }
            scalar => text.push_str(&scalar.to_string()),
        }
        // A result may outgrow a payload on its way into another function, but not by much.
        let bytes_max = 4 * payload_bytes_max;
        if text.len() > bytes_max { Err(TooBig::Size(bytes_max)) } else { Ok(()) }
    }
}

/// Java's `Double.toString`: the shortest digits, at least one of them after the point.
fn decimal_text(float: f64) -> String {
    if float == 0.0 || (1e-3..1e7).contains(&float.abs()) {
        return format!("{float:?}");
    }
    let text = format!("{float:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}
