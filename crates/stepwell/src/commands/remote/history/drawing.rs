//! A tree as lines of text.

use stepwell_proto::Timestamp;

use super::tree::{Kind, Node, NodeId, Outcome, ROOT, Tree};
use crate::commands::remote::terminal::{duration, plain, shortened};

const REMARK_CHARS_MAX: usize = 200;

/// Of a Map's items in which nothing failed.
const ITEMS_SHOWN: usize = 3;

#[derive(Clone, Copy)]
pub struct Detail {
    pub data: bool,
    pub every_item: bool,
}

/// A branch of the drawing.
enum Row {
    Node(NodeId),
    Text(String),
}

impl Tree {
    /// Where a node is, and how it stands: `Ship[1] > Pack  Task  running`.
    pub fn progress(&self, id: NodeId) -> String {
        let node = &self.nodes[id];
        let upwards = std::iter::successors(Some(id), |id| Some(self.nodes[*id].parent));
        let mut path = String::new();
        for id in upwards.take_while(|id| *id != ROOT).collect::<Vec<_>>().into_iter().rev() {
            match &self.nodes[id] {
                Node { kind: Kind::Branch(index) | Kind::Item(index), .. } => path += &format!("[{index}]"),
                Node { name, .. } if path.is_empty() => path += name,
                Node { name, .. } => path += &format!(" > {name}"),
            }
        }
        match node.outcome {
            _ if id == ROOT => line("execution", node, None, usize::MAX),
            None if node.kind != Kind::Mark => plain(&format!("{path}  {}", standing(node, None))),
            _ => line(&path, node, None, REMARK_CHARS_MAX),
        }
    }

    pub fn draw(&self, execution: &str, detail: Detail) -> String {
        let remark_chars_max = if detail.data { usize::MAX } else { REMARK_CHARS_MAX };
        let mut lines = Vec::new();
        // Each with what goes before its line and before those under it, and the end of what holds it.
        let mut pending = vec![(Row::Node(ROOT), String::new(), String::new(), None)];
        while let Some((row, lead, indent, outer_end)) = pending.pop() {
            let id = match row {
                Row::Node(id) => id,
                Row::Text(text) => {
                    lines.push(lead + &plain(&text));
                    continue;
                }
            };
            let node = &self.nodes[id];
            let end = if node.outcome.is_some() || node.is_cut_off { node.ended_at } else { outer_end };
            lines.push(
                lead + &line(if id == ROOT { execution } else { &node.name }, node, end, remark_chars_max),
            );
            for (place, row) in self.rows(node, detail).into_iter().rev().enumerate() {
                let (corner, edge) = if place == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                pending.push((row, format!("{indent}{corner}"), format!("{indent}{edge}"), end));
            }
        }
        lines.join("\n")
    }

    fn rows(&self, node: &Node, detail: Detail) -> Vec<Row> {
        let data = |label, json: &Option<String>| {
            Some(Row::Text(format!("{label}  {}", json.as_ref()?.replace(['\n', '\r', '\t'], ""))))
        };
        let mut rows: Vec<_> = data("input", &node.input).into_iter().collect();
        let mut succeeded_items = 0;
        for &id in &node.children {
            let child = &self.nodes[id];
            let is_good_item = matches!(child.kind, Kind::Item(_))
                && child.outcome == Some(Outcome::Succeeded)
                && !child.holds_failure;
            succeeded_items += usize::from(is_good_item && !detail.every_item);
            // The state's own line tells of its only attempt.
            let is_told = child.kind == Kind::Attempt && node.tries == 1;
            if !(is_told || is_good_item && succeeded_items > ITEMS_SHOWN) {
                rows.push(Row::Node(id));
            }
        }
        if succeeded_items > ITEMS_SHOWN {
            rows.push(Row::Text(format!("{} more succeeded", succeeded_items - ITEMS_SHOWN)));
        }
        rows.extend(data("output", &node.output));
        rows
    }
}

/// `end` is when the node, or what holds it, stopped.
fn line(name: &str, node: &Node, end: Option<Timestamp>, remark_chars_max: usize) -> String {
    let mut words = vec![name.to_owned()];
    if !matches!(node.kind, Kind::Branch(_)) {
        words.push(standing(node, end));
    }
    if !matches!(node.kind, Kind::Branch(_) | Kind::Mark) {
        let is_over = node.outcome.is_some() || end.is_some();
        words.push(duration(node.began_at, node.ended_at.filter(|_| is_over).or(end)));
    }
    words.extend(node.remark.as_deref().map(|remark| shortened(remark, remark_chars_max)));
    words.retain(|word| !word.is_empty());
    plain(&words.join("  "))
}

/// With a state's type.
fn standing(node: &Node, end: Option<Timestamp>) -> String {
    let word = match (node.outcome, end.is_some(), node.remark.is_some()) {
        (Some(Outcome::Succeeded), ..) => "succeeded",
        (Some(Outcome::Caught), ..) => "caught",
        (Some(Outcome::TimedOut), ..) => "timed out",
        (Some(Outcome::Aborted), ..) => "aborted",
        (None, ..) if node.kind == Kind::Mark => "",
        (Some(Outcome::Failed), ..) | (None, true, true) => "failed",
        (None, true, false) => "interrupted",
        (None, false, true) => "retrying",
        (None, false, false) => "running",
    };
    match &node.kind {
        Kind::State(state_type) => format!("{state_type}  {word}"),
        _ => word.to_owned(),
    }
}
