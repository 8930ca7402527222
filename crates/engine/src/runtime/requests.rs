//! How operations reach an execution. Each returns only once its effect is committed.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepwell_interpreter::{Start, Stimulus, Verdict};
use stepwell_store::{Message, Origin};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::actor::{Mail, Reply};
use crate::catalog::{Document, MachineDocument, Revision, Stored, from_bytes, to_bytes};
use crate::express_history::Keeping;
use crate::{ApiError, Engine, ErrorKind, search};

/// How long a caller waits for a commit. It may still happen afterwards.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct NewExecution {
    pub start: Arc<Start>,
    pub revision: Arc<Revision>,
    pub origin: Origin,
    /// What the machine declares searchable.
    pub searchable: Option<Arc<str>>,
    /// Which histories it keeps, if it is Express.
    pub keeping: Option<Keeping>,
}

impl NewExecution {
    pub fn new(
        start: Arc<Start>,
        machine: &Stored<MachineDocument>,
        revision: Arc<Revision>,
        version: Option<u32>,
        alias: Option<String>,
    ) -> Self {
        let (kind, version) = (MachineDocument::KIND, version.map(u32::cast_signed));
        Self {
            start,
            revision,
            searchable: machine.tags.get(search::TAG).map(|text| text.as_str().into()),
            keeping: Keeping::of(&machine.tags),
            origin: Origin {
                machine: machine.id,
                kind,
                generation: Some(machine.generation),
                version,
                alias,
            },
        }
    }

    /// An Express execution that was read back from the store. `machine` is whichever has its machine's name now.
    pub fn resumed(
        start: Arc<Start>,
        machine: Option<&Stored<MachineDocument>>,
        revision: Arc<Revision>,
    ) -> Self {
        let qualifier = |arn: &Option<String>| Some(arn.as_ref()?.rsplit_once(':')?.1.to_owned());
        let version = qualifier(&start.version_arn).and_then(|number| number.parse().ok());
        let alias = qualifier(&start.alias_arn);
        let deleted = Stored { name: String::new(), generation: 0, document: MachineDocument::default() };
        let machine = machine.filter(|machine| revision.owner == Some(machine.id)).unwrap_or(&deleted);
        Self::new(start, machine, revision, version, alias)
    }
}

/// A stimulus in an execution's durable inbox.
#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub stimulus: Stimulus,
    /// If set, the stimulus is void once the execution has been redriven more often than this.
    pub redrive_count: Option<u32>,
    pub wants_verdict: bool,
}

impl Envelope {
    pub fn is_void(&self, redrive_count: u32) -> bool {
        self.redrive_count.is_some_and(|sent_after| sent_after < redrive_count)
    }
}

impl Engine {
    /// Commits the first turn of a Standard execution, or the acceptance of an Express one. False if
    /// the name or id is taken, or the machine's document has changed: read them afresh.
    pub(crate) async fn start(&self, new: NewExecution) -> Result<bool, ApiError> {
        // A node full of parents would wait for ever. Their calls' permits bound the children's starts.
        self.check_room(if new.start.parent.is_some() {
            usize::MAX
        } else {
            self.config.active_executions_max
        })?;
        self.unless_writes_fail(patiently(async {
            let (reply, answer) = oneshot::channel();
            self.send(new.start.id, Mail::Start(Box::new(new), reply));
            answer.await.map_err(|_| interrupted())?
        }))
        .await
    }

    /// An execution that does not exist gives [`Verdict::Stale`].
    pub(crate) async fn deliver(&self, execution: Uuid, stimulus: Stimulus) -> Result<Verdict, ApiError> {
        // Answers let executions finish, so there is room for them when starts are already throttled.
        self.check_room(self.config.active_executions_max.saturating_mul(2))?;
        self.unless_writes_fail(patiently(async {
            loop {
                let (reply, answer) = oneshot::channel();
                self.send(execution, Mail::Request(stimulus.clone(), reply));
                let redrive_count = match answer.await.map_err(|_| interrupted())?? {
                    Reply::Verdict(verdict) => return Ok(verdict),
                    Reply::Contended { redrive_count } => Some(redrive_count),
                };
                let envelope = Envelope { stimulus: stimulus.clone(), redrive_count, wants_verdict: true };
                if let Some(verdict) = self.deliver_by_inbox(execution, &envelope).await? {
                    return Ok(verdict);
                }
            }
        }))
        .await
    }

    /// Leaves the stimulus for whichever node is winning the execution's turns. `None` if the
    /// execution closed without taking it.
    async fn deliver_by_inbox(
        &self,
        execution: Uuid,
        envelope: &Envelope,
    ) -> Result<Option<Verdict>, ApiError> {
        let message = self.message(execution, envelope);
        let mut watch = self.watch(execution);
        self.announce_following();
        self.store.post(&message).await?;
        self.announce_work(message.posted_at, true);
        loop {
            watch.changed(Duration::from_millis(100)).await;
            let is_open = self.load(execution).await?.is_some_and(|snapshot| snapshot.live.is_some());
            match self.store.verdict(execution, message.key).await? {
                Some(verdict) => return from_bytes(&verdict).map(Some),
                None if !is_open => return Ok(None),
                // The rival may have gone quiet, or died.
                None => self.send(execution, Mail::Wake(None)),
            }
        }
    }

    pub(super) fn message(&self, execution: Uuid, envelope: &Envelope) -> Message {
        Message { execution, key: self.entropy.id(), posted_at: self.clock.now(), body: to_bytes(envelope) }
    }

    fn check_room(&self, actors_max: usize) -> Result<(), ApiError> {
        if !self.lease.is_connected() {
            Err(ApiError::new(ErrorKind::ServiceUnavailable, "This node cannot reach its database"))
        } else if self.actors.count().saturating_sub(self.map_room.groups()) >= actors_max {
            Err(ApiError::new(ErrorKind::ThrottlingException, "Rate exceeded"))
        } else {
            Ok(())
        }
    }
}

pub async fn patiently<T>(request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    tokio::time::timeout(PATIENCE, request).await.unwrap_or_else(|_| Err(interrupted()))
}

fn interrupted() -> ApiError {
    ApiError::new(
        ErrorKind::ServiceUnavailable,
        "The request was not confirmed, and may or may not take effect. Send it again",
    )
}
