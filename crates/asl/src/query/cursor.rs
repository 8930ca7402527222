//! The scanner that paths and intrinsic functions share.

use stepwell_json::Value;
use unicode_ident::{is_xid_continue, is_xid_start};

/// What a path uses of the syntax that does not work everywhere.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Features {
    pub length_call: bool,
    /// `[(@.length-1)]`.
    pub computed_index: bool,
    pub unquoted_slash: bool,
}

pub(crate) fn is_identifier(name: &str) -> bool {
    !name.is_empty() && Cursor::new(name).identifier() == name
}

pub(super) struct Cursor<'a> {
    pub rest: &'a str,
    /// Of the path that is being read, its filters included.
    pub features: Features,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, features: Features::default() }
    }

    /// Runs `read` over `text`, which it must use up but for blanks around it.
    pub fn read_all<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut cursor = Self::new(text.trim());
        read(&mut cursor).filter(|_| cursor.rest.is_empty())
    }

    /// What has been read since `rest` was `earlier`.
    pub fn since(&self, earlier: &'a str) -> &'a str {
        &earlier[..earlier.len() - self.rest.len()]
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub fn advance(&mut self) -> Option<char> {
        let next = self.peek()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start();
    }

    /// Skips blanks, then `symbol` if it is there, and the blanks after it.
    pub fn eat_symbol(&mut self, symbol: &str) -> bool {
        self.skip_blanks();
        let found = self.eat(symbol);
        self.skip_blanks();
        found
    }

    /// Reads a closing bracket, and leaves the blanks after it.
    pub fn close(&mut self, bracket: &str) -> Option<()> {
        self.skip_blanks();
        self.eat(bracket).then_some(())
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let start = self.rest;
        self.rest = start.trim_start_matches(wanted);
        self.since(start)
    }

    /// Empty if none starts here.
    pub fn identifier(&mut self) -> &'a str {
        if self.peek().is_some_and(is_xid_start) { self.take_while(is_xid_continue) } else { "" }
    }

    /// One item or more, with `separator` between them.
    pub fn list<T>(
        &mut self,
        separator: &str,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_symbol(separator) {
            items.push(item(self)?);
        }
        Some(items)
    }

    /// The text between two of `quote`, with its backslashes still in it.
    pub fn quoted(&mut self, quote: char) -> Option<&'a str> {
        self.advance().filter(|first| *first == quote)?;
        let start = self.rest;
        loop {
            let text = self.since(start);
            match self.advance()? {
                '\\' => _ = self.advance(),
                next if next == quote => return Some(text),
                _ => {}
            }
        }
    }

    /// An unquoted run of letters, digits and what a number may hold.
    pub fn word(&mut self) -> &'a str {
        self.take_while(|next| next.is_alphanumeric() || "_+-.".contains(next))
    }
}

/// A number, `true`, `false` or `null`.
pub(super) fn scalar(word: &str) -> Option<Value> {
    stepwell_json::parse(word).ok()
}

/// Splits `text` at each `separator` that is not escaped, and drops the backslash before each
/// character of `escapable`. Other backslashes stay.
pub(super) fn split_escaped(text: &str, separator: Option<&str>, escapable: &[char]) -> Vec<String> {
    let mut cursor = Cursor::new(text);
    let mut pieces = Vec::new();
    let mut piece = String::new();
    loop {
        if separator.is_some_and(|separator| cursor.eat(separator)) {
            pieces.push(std::mem::take(&mut piece));
            continue;
        }
        match cursor.advance() {
            Some('\\') if cursor.rest.starts_with(escapable) => piece.extend(cursor.advance()),
            Some(next) => piece.push(next),
            None => break,
        }
    }
    pieces.push(piece);
    pieces
}

pub(super) fn unescape(text: &str, escapable: &[char]) -> String {
    split_escaped(text, None, escapable).concat()
}
