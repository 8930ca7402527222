//! Bringing a stored execution into memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use stepwell_interpreter::{Execution, Head, Kind, Stimulus, Verdict, read_start};
use stepwell_store::{Basis, Live, NodeId, Snapshot};

use super::{Actor, Reply};
use crate::catalog::{Revision, from_bytes};
use crate::runtime::requests::Envelope;
use crate::{ApiError, ErrorKind};

/// An execution that takes down this many nodes without writing an event is set aside.
pub const TAKEOVERS_MAX: u32 = 10;

/// An execution as of its latest turn that this node knows of.
pub struct Loaded {
    pub execution: Execution,
    pub revision: Arc<Revision>,
    /// What the next commit rests on.
    pub basis: Basis,
    pub holder: Holder,
    pub inbox: Vec<(i64, Envelope)>,
    /// Whether it was read after everything that is pending arrived.
    pub is_fresh: bool,
    /// When the holder runs the next turn, if nothing happens before.
    pub wake_at: i64,
}

/// Who has the lease.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Nobody,
    Me,
    Other(NodeId),
}

impl Loaded {
    pub fn new(execution: Execution, revision: Arc<Revision>, basis: Basis, holder: Holder) -> Self {
        Self { execution, revision, basis, holder, inbox: Vec::new(), is_fresh: true, wake_at: 0 }
    }
}

impl Actor {
    /// `None` if there is no turn to run, in which case every request has been answered.
    pub(super) async fn read(&mut self) -> Result<Option<Loaded>, ApiError> {
        let mut snapshot = self.engine.load(self.id).await?;
        if let Some(job) = snapshot.take_if(|snapshot| snapshot.first_entry.is_empty()) {
            self.wake_permits.clear();
            Box::pin(self.engine.serve_job(job)).await?;
        }
        let Some(Snapshot { live, first_entry, latest_entry, parts, mut inbox, .. }) = snapshot else {
            self.give_up(|| Ok(Reply::Verdict(Verdict::Stale)));
            return Ok(None);
        };
        let internal = |message: &str| ApiError::new(ErrorKind::InternalFailure, message);
        let holder = match live {
            Some(Live { quarantined: true, .. }) => {
                let stop = self
                    .pending
                    .extract_if(.., |(stimulus, _)| matches!(stimulus, Stimulus::Stop(_)))
                    .collect();
                self.give_up(|| {
                    Err(internal("The execution is in quarantine, until an operator resumes or stops it"))
                });
                // A stop is the one turn that is tried, since it closes the execution.
                self.pending = stop;
                if self.pending.is_empty() {
                    return Ok(None);
                }
                inbox.clear();
                Holder::Nobody
            }
            Some(Live { takeovers: TAKEOVERS_MAX.., .. }) => {
                return Err(internal("it was taken over ten times in a row without progress"));
            }
            Some(Live { owner: Some(owner), .. }) if owner == self.engine.lease.node() => Holder::Me,
            Some(Live { owner: Some(owner), .. }) => Holder::Other(owner),
            _ => Holder::Nobody,
        };
        let mut loaded = match self.loaded.take() {
            Some(kept) if matches!((&kept.basis, live), (Basis::Turn(turn), Some(live)) if *turn == live.turn) => {
                Loaded { holder, is_fresh: true, ..kept }
            }
            _ => {
                let start = Arc::new(read_start(&first_entry)?);
                if start.kind != Kind::Standard {
                    let revision = self.engine.revision(start.revision).await?;
                    self.give_up(|| Ok(Reply::Verdict(Verdict::Stale)));
                    if let (Holder::Me, Some(live)) = (holder, live) {
                        let bytes = start.input.text().len();
                        self.engine
                            .make_room_for((bytes > self.engine.limits().payload_bytes).then_some((bytes, 0)))
                            .await?;
                        self.restart_express(revision, start, live).await?;
                    }
                    return Ok(None);
                }
                let head = Head::read(start, &latest_entry)?;
                let revision = self.engine.revision(head.revision()).await?;
                let execution = head.load(Arc::clone(&revision.machine), parts)?;
                self.engine.make_room_for(execution.size_past(self.engine.limits())).await?;
                let redrive_count = execution.standing().redrive_count.cast_signed();
                let basis = live.map_or(Basis::Reopen { redrive_count }, |live| Basis::Turn(live.turn));
                let wanted: BTreeSet<_> = execution.calls_out().iter().map(|call| call.attempt).collect();
                self.calls.keep_only(&wanted);
                Loaded::new(execution, revision, basis, holder)
            }
        };
        loaded.inbox = inbox
            .iter()
            .map(|message| Ok((message.key, from_bytes(&message.body)?)))
            .collect::<Result<_, ApiError>>()?;
        Ok(Some(loaded))
    }
}
