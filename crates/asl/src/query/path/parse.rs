use std::sync::Arc;

use stepwell_json::DEPTH_MAX;

use super::{Cursor, Filter, Path, Root, Step};
use crate::query::cursor::unescape;

/// Where a path is written, which decides what ends a dotted name.
#[derive(Clone, Copy)]
pub(super) enum Setting {
    Alone,
    Argument,
    Filter { depth: usize },
}

impl Setting {
    fn ends_name(self, next: char) -> bool {
        let delimiters = match self {
            Self::Alone => "",
            Self::Argument => ",",
            Self::Filter { .. } => "=!<>&|",
        };
        next.is_whitespace() || ".[]()".contains(next) || delimiters.contains(next)
    }

    fn filter_depth(self) -> usize {
        if let Self::Filter { depth } = self { depth } else { 0 }
    }
}

impl Path {
    pub(super) fn read(cursor: &mut Cursor<'_>, setting: Setting) -> Option<Self> {
        let start = cursor.rest;
        let root = if cursor.eat("$$") {
            Root::Context
        } else if cursor.eat("$") {
            match cursor.identifier() {
                "" => Root::Input,
                name => Root::Variable(name.into()),
            }
        } else {
            return None;
        };
        let steps = steps(cursor, setting)?;
        let features = std::mem::take(&mut cursor.features);
        Some(Self { text: cursor.since(start).into(), root, steps: steps.into(), features })
    }
}

pub(super) fn steps(cursor: &mut Cursor<'_>, setting: Setting) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while cursor.rest.starts_with(['.', '[']) && !matches!(steps.last(), Some(Step::Length)) {
        if cursor.eat("..") {
            steps.push(Step::Scan);
        } else {
            cursor.eat(".");
        }
        steps.push(if cursor.eat("[") { bracketed(cursor, setting)? } else { dotted(cursor, setting)? });
    }
    (steps.len() <= DEPTH_MAX).then_some(steps)
}

fn dotted(cursor: &mut Cursor<'_>, setting: Setting) -> Option<Step> {
    if cursor.eat("*") {
        return Some(Step::Wildcard);
    }
    if cursor.eat("length()") {
        cursor.features.length_call = true;
        return Some(Step::Length);
    }
    let mut name = String::new();
    while cursor.peek().is_some_and(|next| !setting.ends_name(next)) {
        cursor.eat("\\");
        name.push(cursor.advance()?);
    }
    (!name.is_empty()).then(|| Step::Name(name.into()))
}

fn bracketed(cursor: &mut Cursor<'_>, setting: Setting) -> Option<Step> {
    let step = if cursor.eat_symbol("*") {
        Step::Wildcard
    } else if cursor.eat_symbol("?") {
        Step::Filter(Filter::read_parenthesised(cursor, setting.filter_depth())?)
    } else if cursor.eat_symbol("(") {
        (cursor.eat("@.length") && cursor.eat_symbol("-")).then_some(())?;
        let distance = integer(cursor).filter(|distance| *distance > 0)?;
        cursor.close(")")?;
        cursor.features.computed_index = true;
        Step::Index(-distance)
    } else if cursor.rest.starts_with(['\'', '"']) {
        let names = cursor.list(",", string)?;
        if let [name] = &names[..] { Step::Name(name.clone()) } else { Step::Names(names) }
    } else if cursor.eat_symbol(":") {
        Step::Slice { from: None, to: Some(integer(cursor)?) }
    } else {
        let indexes = cursor.list(",", integer)?;
        match indexes[..] {
            [from] if cursor.eat_symbol(":") => {
                let to = if cursor.rest.starts_with(']') { None } else { Some(integer(cursor)?) };
                Step::Slice { from: Some(from), to }
            }
            [index] => Step::Index(index),
            _ => Step::Indexes(indexes),
        }
    };
    cursor.close("]")?;
    Some(step)
}

/// AWS keeps a backslash that precedes anything but the string's own quote.
pub(super) fn string(cursor: &mut Cursor<'_>) -> Option<Arc<str>> {
    let quote = cursor.peek().filter(|next| matches!(next, '\'' | '"'))?;
    Some(unescape(cursor.quoted(quote)?, &[quote, '\\']).into())
}

fn integer(cursor: &mut Cursor<'_>) -> Option<i64> {
    cursor.take_while(|next| next == '-' || next.is_ascii_digit()).parse().ok()
}
