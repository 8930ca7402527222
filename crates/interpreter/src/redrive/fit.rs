//! Whether a closed execution's frames fit a fix. Nothing changes until all of them do.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use stepwell_asl::{Block, Machine, Map, State, StateId, StateKind};

use super::Correction;
use crate::Execution;
use crate::SizeLimits;
use crate::state::{Fan, Frame, Key, Life, Phase, ROOT};

/// What a fix does to the frames.
#[derive(Default)]
pub struct Refit {
    /// Each frame's state in the new machine.
    pub states: Vec<(Key, StateId)>,
    /// These enter their state again, and lose what is inside it.
    pub reentered: BTreeSet<Key>,
    pub corrected: Option<(Key, Arc<str>)>,
}

impl Execution {
    pub(crate) fn check_redrive(
        &self,
        onto: Option<&Machine>,
        correction: Option<&Correction>,
        now: i64,
        limits: SizeLimits,
    ) -> Result<Refit, String> {
        if let Some(reason) = self.standing.redrive_refusal(&self.start, now, limits) {
            return Err(reason.to_owned());
        }
        let mut refit = Refit::default();
        if let Some(correction) = correction {
            let frame = self.frame_to_correct(correction.visit)?;
            refit.reentered.insert(frame.key);
            refit.corrected = Some((frame.key, Arc::clone(&self.machine[frame.state].name)));
        }
        if let Some(machine) = onto {
            self.fit_frames(machine, &mut refit)?;
        }
        Ok(refit)
    }

    fn frame_to_correct(&self, visit: Option<u32>) -> Result<&Frame, String> {
        let open = self.open_frames(|_| true);
        if let Some(visit) = visit {
            let found = open.iter().find(|open| self.visit_of(open.frame) == Some(visit));
            return Ok(found.ok_or_else(|| format!("The visit {visit} is not to an open state"))?.frame);
        }
        let has_any_failed = open.first().is_some_and(|root| root.has_failed);
        let suspects = open.iter().filter(|open| open.has_failed == has_any_failed).map(|open| open.frame);
        let innermost = suspects.filter(|frame| {
            !self.open_children(frame).any(|child| !has_any_failed || self.has_given_up(child))
        });
        match innermost.collect::<Vec<_>>()[..] {
            [frame] if frame.fan.is_none() && frame.delegation.is_none() => Ok(frame),
            [frame] => Err(format!(
                "A new input for '{}' would run all of its branches or items again. To do that, name its visit: {}",
                self.machine[frame.state].name, frame.entered_event
            )),
            ref several => Err(format!(
                "There are {} states that could take the input. Name the visit of one, from the plan",
                several.len()
            )),
        }
    }

    fn fit_frames(&self, machine: &Machine, refit: &mut Refit) -> Result<(), String> {
        let top = match &self.start.membership {
            None => machine.root,
            Some(membership) => match machine.find(&membership.state).map(|state| &state.kind) {
                Some(StateKind::Map(map)) => map.processor,
                _ => return Err(format!("The new definition has no Map state '{}'", membership.state)),
            },
        };
        let blocks = blocks_of(machine);
        let mut unvisited: Vec<_> = self.frames.get(ROOT).map(|root| (root, top)).into_iter().collect();
        while let Some((frame, block)) = unvisited.pop() {
            let old = &self.machine[frame.state];
            let is_unstarted = frame.entered_event == 0 && !refit.reentered.contains(&frame.key);
            let new = match machine.find(&old.name) {
                _ if is_unstarted => &machine[block.start],
                Some(new) if blocks.get(&new.id) == Some(&block.start) => new,
                Some(_) => return Err(misfit(old, "the new definition has it in another branch or Map")),
                // Only its output is still needed.
                None if frame.life == Life::Done => &machine[block.start],
                None => return Err(misfit(old, "the new definition has no state of that name")),
            };
            refit.states.push((frame.key, new.id));
            if is_unstarted || frame.life == Life::Done || refit.reentered.contains(&frame.key) {
                continue;
            }
            // A run whose items could not be read has no work to keep, and its reader may be what was fixed.
            let run = frame.delegation.as_ref();
            if run.is_some_and(|run| run.is_unread.is_some()) {
                refit.reentered.insert(frame.key);
            } else if let Some(fan) = &frame.fan {
                self.check_fan(fan, old, new)?;
                for child in fan.children.iter().filter_map(|key| self.frames.get(*key)) {
                    unvisited.extend(block_of(child, new).map(|block| (child, block)));
                }
            } else if run.is_some() {
                let kind = |state: &State| Some(map_of(state)?.distributed.as_ref()?.execution_type);
                if kind(old) != kind(new) {
                    return Err(misfit(old, "it is no longer a Distributed Map with the same ExecutionType"));
                }
            } else if old.kind.name() != new.kind.name() {
                refit.reentered.insert(frame.key);
            }
        }
        Ok(())
    }

    fn check_fan(&self, fan: &Fan, old: &State, new: &State) -> Result<(), String> {
        let is_launching =
            |key: &Key| self.frames.get(*key).is_some_and(|child| matches!(child.phase, Phase::Launching));
        let has_items_to_select =
            || fan.children.len() < fan.length as usize || fan.children.iter().any(is_launching);
        let problem = match (&old.kind, &new.kind) {
            (StateKind::Parallel { branches: was }, StateKind::Parallel { branches: is })
                if was.len() != is.len() =>
            {
                format!("it has {} branches, and {} in the new definition", was.len(), is.len())
            }
            (StateKind::Map(_), StateKind::Map(is)) if is.distributed.is_some() => {
                "it is an inline Map, and a Distributed Map in the new definition".to_owned()
            }
            // The input that a selector reads was not kept.
            (StateKind::Map(was), StateKind::Map(is))
                if was.item_selector.is_none() && is.item_selector.is_some() && has_items_to_select() =>
            {
                "it cannot gain an ItemSelector part of the way through its items".to_owned()
            }
            (was, is) if was.name() != is.name() => {
                format!("it is a {} state, and a {} state in the new definition", was.name(), is.name())
            }
            _ => return Ok(()),
        };
        Err(misfit(old, &problem))
    }
}

fn misfit(state: &State, problem: &str) -> String {
    format!("The execution does not fit at the state '{}': {problem}", state.name)
}

fn map_of(state: &State) -> Option<&Map> {
    if let StateKind::Map(map) = &state.kind { Some(map) } else { None }
}

fn inner_blocks(state: &State) -> &[Block] {
    match &state.kind {
        StateKind::Parallel { branches } => branches,
        StateKind::Map(map) => std::slice::from_ref(&map.processor),
        _ => &[],
    }
}

fn block_of(child: &Frame, owner: &State) -> Option<Block> {
    let index = if map_of(owner).is_some() { 0 } else { child.place?.index as usize };
    inner_blocks(owner).get(index).copied()
}

/// For each state, the first state of its block.
fn blocks_of(machine: &Machine) -> HashMap<StateId, StateId> {
    let mut blocks = HashMap::new();
    let mut unvisited = vec![(machine.root.start, machine.root.start)];
    while let Some((id, first)) = unvisited.pop() {
        if blocks.insert(id, first).is_none() {
            let state = &machine[id];
            let rules = if let StateKind::Choice { rules } = &state.kind { &rules[..] } else { &[] };
            let jumps =
                rules.iter().map(|rule| rule.next).chain(state.catchers.iter().map(|catcher| catcher.next));
            unvisited.extend(jumps.chain(state.next).map(|next| (next, first)));
            unvisited.extend(inner_blocks(state).iter().map(|block| (block.start, block.start)));
        }
    }
    blocks
}
