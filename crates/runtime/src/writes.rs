//! What a turn writes.

use stepwell_store::{
    After, Basis, Commit, Entry, Member, Message, NewEntity, Offer, OutboxItem, Queued, Summary, TurnId,
};
use uuid::Uuid;

/// The fields of a [`Commit`] that are a kind's to fill in. See there for each.
#[derive(Clone, Default)]
pub struct Writes {
    pub entry: Entry,
    pub is_progress: bool,
    pub queued: Option<Queued>,
    pub summary: Option<Summary>,
    pub terms: Option<Vec<Uuid>>,
    pub version: Option<Option<i32>>,
    pub parts: Vec<(i64, Option<Vec<u8>>)>,
    pub chunks: Vec<(Uuid, Vec<u8>)>,
    pub offers: Vec<Offer>,
    pub withdrawn_offers: Vec<i64>,
    pub sent: Vec<Message>,
    pub created: Vec<NewEntity>,
    pub members: Vec<Member>,
    pub outbox: Vec<OutboxItem>,
}

impl Writes {
    /// `queued`, `terms`, `version` and `chunks` alone cause no commit.
    pub(crate) fn is_empty(&self) -> bool {
        let Self { parts, offers, withdrawn_offers, sent, created, members, outbox, .. } = self;
        let rows =
            parts.len() + offers.len() + withdrawn_offers.len() + sent.len() + created.len() + members.len();
        matches!(self.entry, Entry::Unchanged)
            && !self.is_progress
            && self.summary.is_none()
            && rows + outbox.len() == 0
    }

    pub(crate) fn into_commit(self, entity: Uuid, turn: TurnId, basis: Basis, after: After) -> Commit {
        let Self { entry, is_progress, queued, summary, terms, version, parts, chunks, .. } = self;
        let Self { offers, withdrawn_offers, sent, created, members, outbox, .. } = self;
        let rest = Commit { entry, is_progress, queued, summary, ..Commit::new(entity, turn, basis, after) };
        let rest = Commit { terms, version, parts, chunks, offers, withdrawn_offers, ..rest };
        Commit { sent, created, members, outbox, ..rest }
    }
}
