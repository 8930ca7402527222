//! Calls such as `States.Format('{}', $.name)`.

mod collections;
mod functions;
mod numbers;
mod printing;
mod text;

use stepwell_json::Value;

use self::functions::{Call, Fault, Function};
use super::cursor::{Cursor, scalar, unescape};
use super::work::Work;
use super::{Environment, Path, QueryError};

/// How many calls may enclose another in a stored definition. A new one may have fewer.
const NESTING_MAX: usize = 10;

/// What a backslash may precede in a string literal.
const ESCAPABLE: [char; 4] = ['\'', '{', '}', '\\'];

#[derive(Debug)]
pub struct Intrinsic {
    text: Box<str>,
    call: Invocation,
}

#[derive(Debug)]
struct Invocation {
    function: &'static Function,
    arguments: Vec<Argument>,
}

#[derive(Debug)]
enum Argument {
    Constant(Value),
    Path(Path),
    Call(Invocation),
}

impl Intrinsic {
    pub fn parse(text: &str) -> Option<Self> {
        let call = Cursor::read_all(text, |cursor| Invocation::read(cursor, 0))?;
        Some(Self { text: text.into(), call })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The paths among its arguments, at any depth.
    pub fn paths(&self) -> Vec<&Path> {
        self.call.paths()
    }

    /// How deep its calls nest, counting the outermost.
    pub(crate) fn depth(&self) -> usize {
        self.call.depth()
    }

    pub fn evaluate(&self, input: &Value, environment: &mut dyn Environment) -> Result<Value, QueryError> {
        let mut work = Work::allowed_in(environment);
        self.evaluate_within(input, environment, &mut work)
    }

    pub(super) fn evaluate_within(
        &self,
        input: &Value,
        environment: &mut dyn Environment,
        work: &mut Work,
    ) -> Result<Value, QueryError> {
        self.call.evaluate(&self.text, input, environment, work)
    }
}

impl Invocation {
    fn read(cursor: &mut Cursor<'_>, depth: usize) -> Option<Self> {
        (depth <= NESTING_MAX && cursor.eat("States.")).then_some(())?;
        let function = Function::named(cursor.identifier())?;
        cursor.eat_symbol("(").then_some(())?;
        // Format reads the escapes in its template itself, to tell `{}` from `\{\}`.
        let mut is_template = function.name == "Format";
        let arguments = if cursor.rest.starts_with(')') {
            Vec::new()
        } else {
            cursor.list(",", |cursor| Argument::read(cursor, depth, std::mem::take(&mut is_template)))?
        };
        cursor.close(")")?;
        Some(Self { function, arguments })
    }

    fn depth(&self) -> usize {
        let depth = |argument: &Argument| if let Argument::Call(call) = argument { call.depth() } else { 0 };
        1 + self.arguments.iter().map(depth).max().unwrap_or(0)
    }

    fn paths(&self) -> Vec<&Path> {
        self.arguments
            .iter()
            .flat_map(|argument| match argument {
                Argument::Constant(_) => Vec::new(),
                Argument::Path(path) => vec![path],
                Argument::Call(call) => call.paths(),
            })
            .collect()
    }

    /// `field_text` is the outermost call, which errors quote.
    fn evaluate(
        &self,
        field_text: &str,
        input: &Value,
        environment: &mut dyn Environment,
        work: &mut Work,
    ) -> Result<Value, QueryError> {
        let mut arguments = Vec::with_capacity(self.arguments.len());
        for argument in &self.arguments {
            arguments.push(match argument {
                Argument::Constant(value) => value.clone(),
                Argument::Call(call) => call.evaluate(field_text, input, environment, work)?,
                Argument::Path(path) => path.look_up(input, environment, work)?.map_err(|miss| {
                    QueryError::runtime(format!(
                        "The function '{field_text}' had the following error: The JsonPath argument for the \
                         field '{}' {miss}",
                        path.text()
                    ))
                })?,
            });
        }
        self.function.apply(&mut Call { arguments: &arguments, environment, work }).map_err(|fault| match fault {
            Fault::TooLarge(error) => error,
            Fault::Invalid(reason) => QueryError::runtime(format!(
                "There was an error while evaluating the intrinsic function: {field_text}. Invalid arguments \
                 in States.{}, caused by: {reason}",
                self.function.name
            )),
        })
    }
}

impl Argument {
    fn read(cursor: &mut Cursor<'_>, depth: usize, keep_escapes: bool) -> Option<Self> {
        match cursor.peek()? {
            '$' => Path::read_argument(cursor).map(Self::Path),
            'S' => Invocation::read(cursor, depth + 1).map(Self::Call),
            '\'' => {
                let literal = cursor.quoted('\'').filter(|literal| has_only_known_escapes(literal))?;
                let text = if keep_escapes { literal.into() } else { unescape(literal, &ESCAPABLE).into() };
                Some(Self::Constant(text))
            }
            _ => scalar(cursor.word()).map(Self::Constant),
        }
    }
}

fn has_only_known_escapes(literal: &str) -> bool {
    let mut characters = literal.chars();
    while characters.any(|character| character == '\\') {
        if !characters.next().is_some_and(|escaped| ESCAPABLE.contains(&escaped)) {
            return false;
        }
    }
    true
}
