//! An example entity: a counter that rings a bell once nothing has been added for a while.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use stepwell_runtime::{
    EntityKind, Moment, Next, Received, Result, Row, Tasks, Turn, from_bytes, tagged, to_bytes,
};
use stepwell_simulation::Link;
use stepwell_store::Entry;
use uuid::Uuid;

pub const QUIET_MS: i64 = 8_000;

/// The counter, its total, and when it rang.
pub type Ring = (Uuid, usize, i64);

/// The kind. It holds what its one effect uses.
pub struct Counters {
    pub bell: Arc<Mutex<Vec<Ring>>>,
    pub link: Arc<Link>,
}

#[derive(Serialize, Deserialize)]
pub struct Counter {
    /// Each addition has a token, so that one which is sent again counts once.
    tokens: BTreeSet<u64>,
    rings_at: i64,
    /// It takes no more additions.
    is_sealed: bool,
    has_rung: bool,
}

impl Counter {
    pub fn new(now: i64) -> Self {
        Self { tokens: BTreeSet::new(), rings_at: now + QUIET_MS, is_sealed: false, has_rung: false }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Stimulus {
    Add(u64),
    Rung,
    Remove,
}

impl EntityKind for Counters {
    const NAME: &'static str = "Counter";
    type State = Counter;
    type Stimulus = Stimulus;
    /// Whether the request took effect.
    type Verdict = bool;
    /// The counter to ring for.
    type Effects = Option<Uuid>;
    type Running = Tasks<Stimulus>;

    async fn load(&self, row: &mut Row) -> Result<Option<Counter>> {
        row.untagged().map(Some)
    }

    fn turn(
        &self,
        counter: &mut Counter,
        tasks: &mut Tasks<Stimulus>,
        stimuli: Vec<Stimulus>,
        moment: Moment,
    ) -> Result<Turn<Self>> {
        let (before, mut is_removed) = (tagged(Self::NAME, counter), false);
        let verdict = |stimulus| match stimulus {
            Stimulus::Add(token) => {
                if !counter.is_sealed && counter.tokens.insert(token) {
                    counter.rings_at = moment.now + QUIET_MS;
                }
                counter.tokens.contains(&token)
            }
            Stimulus::Rung => !std::mem::replace(&mut counter.has_rung, true),
            Stimulus::Remove => !std::mem::replace(&mut is_removed, true),
        };
        let verdicts = stimuli.into_iter().map(verdict).collect();
        counter.is_sealed |= moment.now >= counter.rings_at;
        let mut turn = match (counter.has_rung, counter.is_sealed) {
            _ if is_removed => Turn::new(Next::Closed),
            (true, _) => Turn::new(Next::Idle(None)),
            (false, true) => Turn::busy((moment.may_act && tasks.is_empty()).then_some(moment.id)),
            (false, false) => Turn::new(Next::Idle(Some(counter.rings_at))),
        };
        let after = tagged(Self::NAME, counter);
        if moment.is_first || after != before {
            (turn.writes.entry, turn.writes.is_progress) = (Entry::Unlogged(after), true);
        }
        Ok(Turn { verdicts, ..turn })
    }

    fn act(self: &Arc<Self>, counter: &mut Counter, tasks: &mut Tasks<Stimulus>, ringing: Option<Uuid>) {
        let (Some(id), this, total) = (ringing, Arc::clone(self), counter.tokens.len()) else { return };
        tasks.call(async move {
            this.link.pass().await;
            this.bell.lock().push((id, total, this.link.scene.now()));
            tokio::time::sleep(Duration::from_millis(300)).await;
            Ok(Stimulus::Rung)
        });
    }

    fn read_message(_: &Counter, body: &[u8]) -> Result<Received<Self>> {
        from_bytes(body).map(Received::Asked)
    }

    fn write_request(stimulus: &Stimulus, _: u32) -> Option<Vec<u8>> {
        Some(to_bytes(stimulus))
    }
}
