//! Plays a history's mocks back, until a run takes the real one's course.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, Instant};

use stepwell_asl::{StateId, StateKind};
use stepwell_interpreter::SizeLimits;
use stepwell_json::Value;
use uuid::fmt::Hyphenated;
use uuid::{Builder, Uuid};

use super::PATIENCE;
use super::history::History;
use super::mocks::{self, Timing};
use crate::definition::{Definition, is_activity};
use crate::document::{Document, file_bytes_max};
use crate::format::{Library, Test, read_tests};
use crate::run::{Detail, Sighting, Trace, run};

/// Seeds are tried only for a workflow that draws random numbers.
const SEEDS_MAX: u32 = 1000;
const SEED_SEARCH_PATIENCE: Duration = Duration::from_secs(5);
/// A UUID that is put right can change the course, which brings others to light.
const UUID_ROUNDS_MAX: usize = 8;

pub struct Playback {
    mocks: Value,
    seed: u32,
    /// The real UUIDs, by the first of their two draws.
    uuids: BTreeMap<usize, Uuid>,
    pub trace: Trace,
    pub likeness: Likeness,
}

/// How much a run has in common with the real one. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Likeness {
    Nothing,
    Status,
    Path,
    Calls,
}

impl Playback {
    /// `test_with` makes a test of the mocks.
    pub fn search(
        history: &History,
        definition: &Definition,
        test_with: &dyn Fn(Value) -> Result<Test, String>,
    ) -> Result<Self, String> {
        let mut best: Option<Self> = None;
        'search: for timing in [Timing::Coarse, Timing::Exact, Timing::Raced] {
            let mocks = mocks::write(history, definition, timing);
            let (mut test, began_at) = (test_with(mocks.clone())?, Instant::now());
            for seed in 0..SEEDS_MAX {
                test.seed = seed;
                let (uuids, trace) = run_with_real_uuids(&mut test, history);
                let (likeness, is_certain) =
                    (likeness(history, definition, &trace), trace.draws.len() <= 2 * uuids.len());
                if best.as_ref().is_none_or(|best| likeness > best.likeness) {
                    best = Some(Self { mocks: mocks.clone(), seed, uuids, trace, likeness });
                }
                if likeness == Likeness::Calls {
                    break 'search;
                }
                if is_certain || began_at.elapsed() > SEED_SEARCH_PATIENCE {
                    break;
                }
            }
        }
        match best {
            Some(best) if best.likeness > Likeness::Nothing => Ok(best),
            _ if history.has_fix => Err(
                "the execution was redriven with a corrected input or definition, which a test cannot repeat. Record one that ran on the fix from its start".into(),
            ),
            best => Err(format!(
                "the execution ended {}, but its task results do not lead there again: {}",
                history.status,
                best.map(|best| ending_of(best.trace)).unwrap_or_default()
            )),
        }
    }

    /// Those of the test that make this run again.
    pub fn members(&self) -> Vec<(&'static str, Value)> {
        let (mut random, mut next_draw) = (Vec::new(), 0);
        for (draw, uuid) in &self.uuids {
            random.extend((next_draw..*draw).map(|_| Value::Null).chain([uuid.to_string().into()]));
            next_draw = draw + 2;
        }
        let members = [
            (self.seed != 0).then(|| ("seed", i64::from(self.seed).into())),
            (!random.is_empty()).then(|| ("random", random.into())),
            (self.mocks != Value::empty_object()).then(|| ("mocks", self.mocks.clone())),
        ];
        members.into_iter().flatten().collect()
    }
}

pub fn read_test(file: &Value, limits: SizeLimits) -> Result<Test, String> {
    let text = file.to_string();
    if text.len() > file_bytes_max(limits) {
        return Err(format!(
            "the execution has more data than the {} bytes that a test file may hold. Raise --max-payload-bytes",
            file_bytes_max(limits)
        ));
    }
    let document = Document::parse(Path::new("the test"), &text, limits)?;
    let mut library =
        Library::new(|path| Err(format!("{} is not part of the recording", path.display())), limits);
    let tests = read_tests(&document, &mut library, &|_| true).map_err(|problem| problem.message)?;
    tests.into_iter().next().ok_or("the recording has no test")?.1.map_err(|problem| problem.message)
}

fn ending_of(trace: Trace) -> String {
    let (status, failure) = (trace.standing.status.name(), trace.standing.failure);
    let words = [Some(format!("the test ends {status}")), failure.error, failure.cause];
    trace.halt.map_or_else(|| words.into_iter().flatten().collect::<Vec<_>>().join(", "), |halt| halt.message)
}

fn likeness(history: &History, definition: &Definition, trace: &Trace) -> Likeness {
    let is_top = |state: &StateId| !definition.nesting(*state).is_nested;
    let real_path = history.visits.iter().map(|visit| visit.state).filter(is_top);
    let counts = |calls: Vec<&Sighting>| -> HashMap<_, _> {
        let of_tasks = calls
            .into_iter()
            .filter(|call| matches!(definition.machine[call.state].kind, StateKind::Task(_)));
        by_place(of_tasks)
            .into_iter()
            .map(|((state, items), calls)| ((state, items.to_vec()), calls.len()))
            .collect()
    };
    if trace.halt.is_some() || trace.standing.status.name() != history.status {
        Likeness::Nothing
    } else if !real_path.eq(trace.path.iter().copied().filter(is_top)) {
        Likeness::Status
    } else if counts(calls_made(history, definition).collect()) != counts(trace.calls.iter().collect()) {
        Likeness::Path
    } else {
        Likeness::Calls
    }
}

/// Those that left, or were offered to workers.
pub fn calls_made<'a>(
    history: &'a History,
    definition: &'a Definition,
) -> impl Iterator<Item = &'a Sighting> {
    let attempts = history.attempts.iter();
    attempts
        .filter(|attempt| attempt.started.is_some() || is_activity(&definition.machine[attempt.call.state]))
        .map(|attempt| &attempt.call)
}

pub fn by_place<'a>(
    sightings: impl IntoIterator<Item = &'a Sighting>,
) -> BTreeMap<(StateId, &'a [u32]), Vec<&'a Sighting>> {
    let mut places: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for sighting in sightings {
        places.entry((sighting.state, sighting.items.as_slice())).or_default().push(sighting);
    }
    places
}

fn run_with_real_uuids(test: &mut Test, history: &History) -> (BTreeMap<usize, Uuid>, Trace) {
    let (mut uuids, mut rounds) = (BTreeMap::new(), 0);
    test.draws.clear();
    loop {
        let trace = run(test, Detail::Everything, PATIENCE);
        let found = real_uuids(history, &trace);
        rounds += 1;
        if found == uuids || rounds == UUID_ROUNDS_MAX {
            return (uuids, trace);
        }
        uuids = found;
        test.draws = vec![None; trace.draws.len()];
        for (draw, uuid) in &uuids {
            let (high, low) = uuid.as_u64_pair();
            test.draws[*draw..][..2].copy_from_slice(&[Some(high), Some(low)]);
        }
    }
}

/// Finds the UUIDs that the run made, and what the real execution had in their places.
fn real_uuids(history: &History, trace: &Trace) -> BTreeMap<usize, Uuid> {
    let uuid_of =
        |draws: &[u64]| Builder::from_random_bytes(Uuid::from_u64_pair(draws[0], draws[1]).into_bytes());
    let made: HashMap<Uuid, usize> =
        trace.draws.windows(2).map(|draws| uuid_of(draws).into_uuid()).zip(0..).collect();
    let mut found = BTreeMap::new();
    let mut compare = |real: &str, played: &str| {
        for (real, played) in uuids_in(real).zip(uuids_in(played)) {
            if let (Some(draw), 4) = (made.get(&played), real.get_version_num()) {
                found.entry(*draw).or_insert(real);
            }
        }
    };
    if made.is_empty() {
        return found;
    }
    let real_calls = by_place(history.attempts.iter().map(|attempt| &attempt.call));
    for (real, played) in
        [(by_place(&history.visits), by_place(&trace.visits)), (real_calls, by_place(&trace.calls))]
    {
        for (place, played) in played {
            for (real, played) in real.get(&place).into_iter().flatten().zip(played) {
                compare(real.data.text(), played.data.text());
            }
        }
    }
    for (real, played) in
        history.variables.iter().filter_map(|(name, real)| Some((real, trace.variables.get(name)?)))
    {
        compare(&real.to_string(), &played.to_string());
    }
    if let (Some(real), Some(played)) = (&history.output, &trace.standing.output) {
        compare(real.text(), played.text());
    }
    if let (Some(real), Some(played)) = (&history.failure.cause, &trace.standing.failure.cause) {
        compare(real, played);
    }
    found
}

fn uuids_in(text: &str) -> impl Iterator<Item = Uuid> {
    text.as_bytes().windows(Hyphenated::LENGTH).filter_map(|window| Uuid::try_parse_ascii(window).ok())
}
