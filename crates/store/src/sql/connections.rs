//! A pool that never waits on, or reuses, a connection that may be broken.
//!
//! sqlx's own pool spends a round trip on every connection that comes back, and keeps one whose
//! query was abandoned until the server answers. Commits can afford neither.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::error::is_out_of_order;
use crate::{Result, StoreError};

/// How long an operation may take, with the wait for a connection.
const PATIENCE: Duration = Duration::from_secs(15);

/// Postgres gives up first, so that no statement runs on for a node that has stopped waiting.
pub const STATEMENT_TIMEOUT: Duration = Duration::from_secs(14);

/// A connection is set up again at its first use after this long. That finds one which a pooler or a
/// firewall has closed meanwhile, and follows changes to the server's settings.
const SETUP_LIFE: Duration = Duration::from_secs(5);
const SETUP_PATIENCE: Duration = Duration::from_secs(1);

/// Commits that fail are submitted again at least once a second, which keeps a lasting fault fresh.
const FAULT_LIFE: Duration = Duration::from_secs(3);

/// After the server says that it is full, how long the pool makes do with what it has.
const FULL_SERVER_PAUSE: Duration = Duration::from_millis(250);
const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(5);

const TOO_MANY_CONNECTIONS: &str = "53300";
const STATEMENT_CANCELLED: &str = "57014";
pub const DEADLOCK: &str = "40P01";

/// What the pools of one database have in common.
pub struct Server<C: Connection> {
    pub options: C::Options,
    /// Prepares a connection for use.
    setup: Option<Arc<str>>,
    /// Behind a pooler, a session lasts one transaction. Each operation then begins one with this.
    pub transaction_start: Option<Arc<str>>,
    /// Rises at each fault. After a restart or a failover every older connection is broken too, or
    /// leads to a standby.
    pub era: AtomicU64,
    /// They are shared, or a server that is full could leave one pool with none.
    idle: Mutex<Vec<(C, Age)>>,
}

#[derive(Clone, Copy)]
struct Age {
    /// The one that the connection was made in.
    era: u64,
    set_up_at: Instant,
}

impl<C: Connection> Server<C> {
    pub fn new(options: C::Options, setup: Option<String>, transaction_start: Option<String>) -> Self {
        let (setup, transaction_start) = (setup.map(Arc::from), transaction_start.map(Arc::from));
        Self { options, setup, transaction_start, era: 0.into(), idle: Mutex::default() }
    }

    pub fn keep(&self, connection: C) {
        self.idle.lock().push((connection, Age { era: 0, set_up_at: Instant::now() }));
    }
}

pub struct Connections<C: Connection> {
    pub server: Arc<Server<C>>,
    slots: Semaphore,
    fault: Mutex<Option<(String, Instant)>>,
}

/// Dropping it closes the connection; [`Borrowed::give_back`] keeps it.
pub struct Borrowed<'pool, C: Connection> {
    pub connection: C,
    pub deadline: Instant,
    age: Age,
    pool: &'pool Connections<C>,
    _slot: SemaphorePermit<'pool>,
}

impl<C: Connection> Connections<C>
where
    for<'c> &'c mut C: Executor<'c, Database = C::Database>,
{
    pub fn new(server: Arc<Server<C>>, size: usize) -> Self {
        Self { server, slots: Semaphore::new(size), fault: Mutex::default() }
    }

    /// What the database said, if a moment ago it failed for a reason that an operator must mend.
    pub fn fault(&self) -> Option<String> {
        let fault = self.fault.lock();
        fault.as_ref().filter(|(_, at)| at.elapsed() < FAULT_LIFE).map(|(reason, _)| reason.clone())
    }

    pub async fn borrow(&self) -> Result<Borrowed<'_, C>> {
        let deadline = Instant::now() + PATIENCE;
        let borrow = async {
            let slot = self.slots.acquire().await.map_err(|_| sqlx::Error::PoolClosed)?;
            let (connection, age) = self.take_or_connect().await?;
            Ok::<_, sqlx::Error>(Borrowed { connection, deadline, age, pool: self, _slot: slot })
        };
        Ok(timeout_at(deadline, borrow).await.map_err(|_| no_answer())??)
    }

    async fn take_or_connect(&self) -> sqlx::Result<(C, Age)> {
        let mut connect_at = None;
        loop {
            let era = self.server.era.load(Ordering::Relaxed);
            let idle = self.server.idle.lock().pop();
            match idle {
                Some((_, age)) if age.era != era => {}
                Some((connection, age)) if age.set_up_at.elapsed() < SETUP_LIFE => {
                    return Ok((connection, age));
                }
                Some((connection, _)) => match timeout(SETUP_PATIENCE, self.set_up(connection, era)).await {
                    Ok(Ok(ready)) => return Ok(ready),
                    Ok(Err(_)) => {}
                    Err(_) => _ = self.server.era.fetch_max(era + 1, Ordering::Relaxed),
                },
                None if connect_at.is_some_and(|at| Instant::now() < at) => sleep(IDLE_CHECK_INTERVAL).await,
                None => match self.server.options.connect().await {
                    Err(error) if has_code(&error, TOO_MANY_CONNECTIONS) => {
                        connect_at = Some(Instant::now() + FULL_SERVER_PAUSE);
                    }
                    connected => return self.set_up(connected?, era).await,
                },
            }
        }
    }

    async fn set_up(&self, mut connection: C, era: u64) -> sqlx::Result<(C, Age)> {
        if let Some(setup) = &self.server.setup {
            connection.execute(AssertSqlSafe(Arc::clone(setup))).await?;
        }
        Ok((connection, Age { era, set_up_at: Instant::now() }))
    }
}

impl<C: Connection> Borrowed<'_, C> {
    /// Takes the result of an operation, or `None` if it ran out of time.
    pub fn give_back<T>(self, result: Option<sqlx::Result<T>>) -> Result<T> {
        let error = match result {
            Some(Ok(value)) => {
                self.pool.server.idle.lock().push((self.connection, self.age));
                return Ok(value);
            }
            // After these two kinds of error the other connections are as good as they were.
            Some(Err(error)) if has_code(&error, DEADLOCK) || has_code(&error, STATEMENT_CANCELLED) => {
                return Err(error.into());
            }
            Some(Err(sqlx::Error::Database(error))) if is_out_of_order(&*error) => {
                *self.pool.fault.lock() = Some((error.message().to_owned(), Instant::now()));
                return Err(sqlx::Error::Database(error).into());
            }
            Some(Err(error)) => error.into(),
            None => no_answer(),
        };
        if let StoreError::Unavailable(_) = error {
            self.pool.server.era.fetch_max(self.age.era + 1, Ordering::Relaxed);
        }
        Err(error)
    }
}

pub fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|given| given == code)
}

fn no_answer() -> StoreError {
    StoreError::Unavailable(format!(
        "no answer, or no free connection, within {} seconds",
        PATIENCE.as_secs()
    ))
}
