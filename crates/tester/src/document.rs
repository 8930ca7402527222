//! A JSON or YAML file, read so that every problem points into it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use stepwell_asl::{Content, Format, Node, read_tree};
use stepwell_interpreter::SizeLimits;
use stepwell_json::Value;

use crate::duration;

/// Gives a file's text, or a message that names the file.
pub type ReadFile = fn(&Path) -> Result<String, String>;

#[derive(Clone, Debug)]
pub struct Problem {
    /// In bytes of the test file.
    pub at: usize,
    pub message: String,
    pub diff: Option<String>,
}

impl Problem {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into(), diff: None }
    }
}

pub type Reading<T> = Result<T, Problem>;

/// Room for a few payloads of the largest size: 1 MiB with AWS's limit.
pub fn file_bytes_max(limits: SizeLimits) -> usize {
    4 * limits.payload_bytes
}

pub struct Document {
    pub path: PathBuf,
    text: String,
    root: Node,
}

impl Document {
    pub fn parse(path: &Path, text: &str, limits: SizeLimits) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Err(format!("{} is empty", path.display()));
        }
        let root = read_tree(text, Format::of_path(path), file_bytes_max(limits)).map_err(|error| {
            format!("{}: {}", place(path, text, error.span.map_or(0, |span| span.start)), error.message)
        })?;
        Ok(Self { path: path.into(), text: text.into(), root })
    }

    pub fn root(&self) -> Field<'_> {
        Field { name: "the file", at: self.root.span.start, node: &self.root }
    }

    pub fn place(&self, at: usize) -> String {
        place(&self.path, &self.text, at)
    }
}

/// Such as `orders.test.yaml:12:7`.
pub fn place(path: &Path, text: &str, at: usize) -> String {
    let before = &text[..text.floor_char_boundary(at)];
    let column = before.chars().rev().take_while(|letter| *letter != '\n').count() + 1;
    format!("{}:{}:{column}", path.display(), before.matches('\n').count() + 1)
}

/// A value and its key. An element of a list goes by the list's key.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub name: &'a str,
    pub at: usize,
    node: &'a Node,
}

impl<'a> Field<'a> {
    pub fn problem(self, message: impl Into<String>) -> Problem {
        Problem::new(self.at, message)
    }

    pub fn must_be(self, what: &str) -> Problem {
        self.problem(format!("`{}` must be {what}", self.name))
    }

    pub fn value(self) -> Value {
        self.node.to_value()
    }

    pub fn as_text(self) -> Option<&'a str> {
        if let Content::Scalar(value) = &self.node.content { value.as_str() } else { None }
    }

    pub fn text(self) -> Reading<&'a str> {
        self.as_text().ok_or_else(|| self.must_be("text; put it in quotes if it looks like something else"))
    }

    pub fn count(self) -> Reading<u32> {
        let count = self.value().as_i64().and_then(|number| number.try_into().ok());
        count.ok_or_else(|| self.must_be("a whole number, 0 or more"))
    }

    /// In milliseconds.
    pub fn duration(self) -> Reading<i64> {
        duration::read(&self.value())
            .ok_or_else(|| self.must_be("a duration, such as 250ms, 30s, 1h30m or 7d"))
    }

    pub fn is_object(self) -> bool {
        matches!(self.node.content, Content::Object(_))
    }

    pub fn as_list(self) -> Option<Vec<Self>> {
        let Content::Array(nodes) = &self.node.content else { return None };
        Some(nodes.iter().map(|node| Self { name: self.name, at: node.span.start, node }).collect())
    }

    pub fn list<T>(self, read: impl FnMut(Self) -> Reading<T>) -> Reading<Vec<T>> {
        self.as_list().ok_or_else(|| self.must_be("a list"))?.into_iter().map(read).collect()
    }

    pub fn one_or_many(self) -> Vec<Self> {
        self.as_list().unwrap_or_else(|| vec![self])
    }

    pub fn members(self) -> Reading<Vec<Self>> {
        let Content::Object(members) = &self.node.content else {
            return Err(self.problem(format!("expected keys and values in `{}`", self.name)));
        };
        let mut seen = HashSet::new();
        let fields = members.iter().map(|member| Self {
            name: &member.key,
            at: member.key_span.start,
            node: &member.value,
        });
        fields
            .map(|field| match seen.insert(field.name) {
                true => Ok(field),
                false => Err(field.problem(format!("`{}` is given twice", field.name))),
            })
            .collect()
    }

    /// An object that has no key but these.
    pub fn keys(self, known: &[&str]) -> Reading<Keys<'a>> {
        let members = self.members()?;
        match members.iter().find(|member| !known.contains(&member.name)) {
            Some(stray) => Err(stray.problem(unknown("key", stray.name, known.iter().copied()))),
            None => Ok(Keys(members)),
        }
    }
}

pub struct Keys<'a>(Vec<Field<'a>>);

impl<'a> Keys<'a> {
    pub fn get(&self, name: &str) -> Option<Field<'a>> {
        self.0.iter().find(|field| field.name == name).copied()
    }

    pub fn read<T>(&self, name: &str, read: impl FnOnce(Field<'a>) -> Reading<T>) -> Reading<Option<T>> {
        self.get(name).map(read).transpose()
    }

    /// The one that is there, of keys that exclude each other.
    pub fn one_of(&self, names: &[&str]) -> Reading<Option<Field<'a>>> {
        let mut given = self.0.iter().filter(|field| names.contains(&field.name));
        match (given.next(), given.next()) {
            (Some(first), Some(second)) => {
                Err(second.problem(format!("`{}` cannot go with `{}`", second.name, first.name)))
            }
            (first, _) => Ok(first.copied()),
        }
    }
}

/// Says that there is no such name, and offers the one that was probably meant, or else a list.
pub fn unknown<'a>(kind: &str, wrong: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED_MAX: usize = 20;
    const COMPARED_CHARS_MAX: usize = 100;
    let mut names: Vec<&str> = names.into_iter().collect();
    names.sort_unstable();
    let folded = |name: &str| name.chars().take(COMPARED_CHARS_MAX).collect::<String>().to_lowercase();
    let distances = names.iter().map(|name| (strsim::osa_distance(&folded(wrong), &folded(name)), name));
    let advice = match distances.min().filter(|(distance, name)| *distance <= name.len().div_ceil(3)) {
        Some((_, name)) => format!("Did you mean `{name}`?"),
        None if names.is_empty() => "There are none".to_owned(),
        None if names.len() > LISTED_MAX => {
            format!("Expected one such as {}", names[..LISTED_MAX].join(", "))
        }
        None => format!("Expected one of {}", names.join(", ")),
    };
    format!("unknown {kind} `{wrong}`. {advice}")
}
