//! ServeActivity: one worker's stream of offers, confirmations and receipts. `activities.proto`
//! explains the exchange.
//!
//! A session reads and offers only while its next response is being asked for, and only up to the
//! limits below. A worker that floods or never reads is therefore held back by its own connection.

use std::collections::BTreeMap;

use std::sync::Arc;

use futures_util::future::OptionFuture;
use futures_util::stream::{self, BoxStream, FuturesUnordered, StreamExt};
use stepwell_proto::limits::Limited;
use stepwell_proto::proto::activity_report::News;
use stepwell_proto::proto::serve_activity_request::Message as Request;
use stepwell_proto::proto::serve_activity_response::Message as Response;
use stepwell_proto::proto::{self, ServeActivityRequest, ServeActivityResponse};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::activities::Activities;
use super::reservations::{ActivityQueue, Reservation};
use crate::records::POLL_INTERVAL;
use crate::{ApiError, Caller, ErrorKind, Result};

/// Offers that await their acceptance, however many credits there are.
const OFFERS_MAX: usize = 64;
/// Acceptances and reports that have been read and not yet answered.
const UNANSWERED_MAX: usize = 64;
/// Reservations being made at once, each on a database connection.
const SEARCHES_MAX: usize = 4;

/// Each runs in a task of its own, so that it ends whether or not the worker reads.
type Spawned<T> = FuturesUnordered<JoinHandle<Option<T>>>;

struct Session {
    activities: Arc<Activities>,
    requests: BoxStream<'static, Result<ServeActivityRequest>>,
    caller: Caller,
    queue: Option<Arc<ActivityQueue>>,
    credits: usize,
    /// Set by a lapse. A frozen worker with credits left would reserve the same task again and again.
    is_silent: bool,
    searches: Spawned<Result<Option<Reservation>>>,
    /// Grows while searches find tasks. It is 0 from an empty search until a hint or `poll_at`.
    searches_wanted: usize,
    poll_at: Instant,
    offers: BTreeMap<i64, Reservation>,
    last_offer_id: i64,
    answers: Spawned<Response>,
    /// How the stream ends, once the last answer is out.
    ending: Option<Result<()>>,
}

impl Activities {
    pub fn serve_activity(
        self: &Arc<Self>,
        requests: BoxStream<'static, Result<ServeActivityRequest>>,
    ) -> BoxStream<'static, Result<ServeActivityResponse>> {
        let session = Session {
            activities: self.clone(),
            requests,
            caller: Caller::current(),
            queue: None,
            credits: 0,
            is_silent: false,
            searches: Spawned::new(),
            searches_wanted: 1,
            poll_at: Instant::now(),
            offers: BTreeMap::new(),
            last_offer_id: 0,
            answers: Spawned::new(),
            ending: None,
        };
        let responses = stream::try_unfold(session, |mut session| async move {
            let message = session.next().await?;
            Ok(message.is_some().then_some((ServeActivityResponse { message }, session)))
        });
        responses.boxed()
    }

    async fn receive_report(self: Arc<Self>, report: proto::ActivityReport) -> Response {
        let limit = self.cluster.limits().payload_bytes;
        let answered = async {
            match report.news {
                Some(News::Heartbeat(it)) => self.send_task_heartbeat(checked(it, limit)?).await.map(drop),
                Some(News::Success(it)) => self.send_task_success(checked(it, limit)?).await.map(drop),
                Some(News::Failure(it)) => self.send_task_failure(checked(it, limit)?).await.map(drop),
                None => refuse!("A report needs a heartbeat, a success or a failure"),
            }
        };
        let error = answered.await.err();
        let (error_name, error_message) = error.map(|error| (error.kind.to_string(), error.message)).unzip();
        Response::Receipt(proto::ActivityReceipt { report_id: report.report_id, error_name, error_message })
    }
}

impl Session {
    async fn next(&mut self) -> Result<Option<Response>> {
        while self.ending.is_none() {
            match self.step().await {
                Ok(None) => {}
                Ok(response) => return Ok(response),
                Err(error) => self.ending = Some(Err(error)),
            }
        }
        self.offers.clear();
        self.searches.clear();
        // A task whose start is being committed must still reach the worker.
        match self.answers.next().await {
            Some(answer) => outcome(answer).map(Some),
            None => self.ending.take().transpose().map(|_| None),
        }
    }

    /// Waits for one thing to happen, which may call for a response.
    async fn step(&mut self) -> Result<Option<Response>> {
        self.start_searches();
        let idle_queue = self.queue_to_search().filter(|_| self.searches.is_empty());
        let (clock, poll_at) = (&self.activities.clock, self.poll_at);
        let arrival = idle_queue.map(|queue| async move { queue.arrival(poll_at).await });
        let lapse = self.offers.values().next().map(|oldest| clock.sleep_until(oldest.lapses_at));
        tokio::select! {
            biased;
            () = self.activities.lifecycle.draining.cancelled() => Err(stopping()),
            Some(answer) = self.answers.next() => outcome(answer).map(Some),
            Some(found) = self.searches.next() => Ok(self.offer(outcome(found)??)),
            Some(()) = OptionFuture::from(lapse) => Ok(self.withdraw_oldest()),
            Some(()) = OptionFuture::from(arrival) => {
                self.searches_wanted = 1;
                Ok(None)
            }
            request = self.requests.next(), if self.answers.len() < UNANSWERED_MAX => match request {
                Some(request) => self.handle(request?).await,
                None => {
                    self.ending = Some(Ok(()));
                    Ok(None)
                }
            },
        }
    }

    /// The queue, if the worker may be offered one more task than the searches under way can bring.
    fn queue_to_search(&self) -> Option<Arc<ActivityQueue>> {
        let room = self.credits.min(OFFERS_MAX.saturating_sub(self.offers.len()));
        let is_open = !self.is_silent && !self.activities.lifecycle.draining.is_cancelled();
        self.queue.clone().filter(|_| is_open && self.searches.len() < room)
    }

    fn start_searches(&mut self) {
        while self.searches.len() < self.searches_wanted
            && let Some(queue) = self.queue_to_search()
        {
            self.searches.push(self.activities.lifecycle.spawn(queue.reserve()));
        }
    }

    fn offer(&mut self, found: Option<Reservation>) -> Option<Response> {
        let Some(reservation) = found else {
            (self.searches_wanted, self.poll_at) = (0, Instant::now() + POLL_INTERVAL);
            return None;
        };
        self.searches_wanted = SEARCHES_MAX.min(self.searches_wanted + 1);
        self.credits -= 1;
        self.last_offer_id += 1;
        self.offers.insert(self.last_offer_id, reservation);
        Some(Response::Offer(proto::ActivityOffer { offer_id: self.last_offer_id }))
    }

    fn withdraw_oldest(&mut self) -> Option<Response> {
        let (offer_id, _) = self.offers.pop_first()?;
        self.is_silent = true;
        Some(withdrawal(offer_id, "The offer was not accepted in time"))
    }

    async fn handle(&mut self, request: ServeActivityRequest) -> Result<Option<Response>> {
        match (request.message, &self.queue) {
            (Some(Request::Subscription(subscription)), None) => {
                subscription.check_limits()?;
                let activity = self.activities.activity(&subscription.activity_arn).await?;
                let (worker_name, caller) = (subscription.worker_name, self.caller.clone());
                self.queue = Some(ActivityQueue::new(&self.activities, &activity.name, worker_name, caller));
                return Ok(Some(Response::Subscribed(proto::ActivitySubscribed {})));
            }
            (Some(Request::Subscription(_)), Some(_)) => refuse!("The stream has a subscription already"),
            (Some(Request::Grant(grant)), Some(_)) => {
                grant.check_limits()?;
                self.credits = self.credits.saturating_add(grant.credits.try_into().unwrap_or_default());
                self.is_silent = false;
            }
            (Some(Request::Grant(_)), None) => refuse!("Subscribe before any grant"),
            (Some(Request::Acceptance(proto::ActivityAcceptance { offer_id })), _) => {
                if !(1..=self.last_offer_id).contains(&offer_id) {
                    refuse!("No offer has had the id {offer_id}");
                }
                if let Some(reservation) = self.offers.remove(&offer_id) {
                    let limit = self.activities.cluster.limits().payload_bytes;
                    self.answers.push(self.activities.lifecycle.spawn(confirm(offer_id, reservation, limit)));
                }
            }
            (Some(Request::Report(report)), _) => {
                self.answers
                    .push(self.activities.lifecycle.spawn(self.activities.clone().receive_report(report)));
            }
            (None, _) => refuse!("The message is empty, or of an unknown kind"),
        }
        Ok(None)
    }
}

fn checked<T: Limited>(request: T, payload_bytes_max: usize) -> Result<T> {
    request.check_limits_within(payload_bytes_max)?;
    Ok(request)
}

async fn confirm(offer_id: i64, reservation: Reservation, payload_bytes_max: usize) -> Response {
    match reservation.take().await {
        Ok(Some((token, input))) => Response::Confirmation(proto::ActivityConfirmation {
            offer_id,
            task_token: token.to_string(),
            input: input.text().into(),
            max_output_bytes: i32::try_from(payload_bytes_max).unwrap_or(i32::MAX),
        }),
        Ok(None) => withdrawal(offer_id, "The task is over, or another worker has it"),
        Err(error) => withdrawal(offer_id, error.to_string()),
    }
}

fn withdrawal(offer_id: i64, reason: impl Into<String>) -> Response {
    Response::Withdrawal(proto::ActivityWithdrawal { offer_id, reason: reason.into() })
}

fn outcome<T>(task: Result<Option<T>, tokio::task::JoinError>) -> Result<T> {
    task.map_err(ApiError::internal)?.ok_or_else(stopping)
}

fn stopping() -> ApiError {
    ApiError::new(ErrorKind::ServiceUnavailable, "This node is stopping. Its tasks' tokens work on any other")
}
