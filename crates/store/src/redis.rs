//! Redis carries hints and rate limits, and nothing that would be missed.
//!
//! The URL may name any node of a Redis Cluster. Each node passes a message on to all the others, and
//! answers a command for a key that it does not hold with the address of the one that does.

use std::collections::HashMap;
use std::time::Duration;

use ::redis::aio::MultiplexedConnection;
use ::redis::{Client, Cmd, ConnectionAddr, FromRedisValue, RedisError, RedisResult, cmd};
use async_trait::async_trait;
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::signals::{CHANNEL, Receiver};
use crate::{OpenError, PostgresSignals, Result, Signals};

/// A slower Redis counts as down: requests wait on it.
const PATIENCE: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const PING_INTERVAL: Duration = Duration::from_secs(5);

/// A token bucket as one number, the time at which it is full again, by Redis's clock in microseconds.
const TAKE_TOKEN: &str = "
    local time = redis.call('TIME')
    local now = time[1] * 1000000 + time[2]
    local full_at = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), now) + ARGV[1]
    if full_at - now > ARGV[1] * ARGV[2] then return 0 end
    redis.call('SET', KEYS[1], string.format('%.0f', full_at), 'PX', math.ceil((full_at - now) / 1000))
    return 1";

pub struct Redis {
    client: Client,
    /// One for the channel, and one for each rate limit's key.
    links: Mutex<HashMap<String, Link>>,
    /// Carries the hints while Redis is down.
    fallback: Option<PostgresSignals>,
}

enum Link {
    Up(MultiplexedConnection),
    Down { retry_at: Instant, is_reported: bool },
}

impl Redis {
    /// Connects on first use, so a node starts while Redis is down.
    pub fn new(url: &str, fallback: Option<PostgresSignals>) -> std::result::Result<Self, OpenError> {
        let client = Client::open(url).map_err(|error| OpenError::RedisUrl(error.to_string()))?;
        Ok(Self { client, links: Mutex::default(), fallback })
    }

    /// Takes a token from the cluster's bucket, which gains one each `refill`. `None` if Redis is down.
    pub async fn take_token(&self, bucket: &str, refill: Duration, capacity: u32) -> Option<bool> {
        let (key, refill_us) = (format!("{CHANNEL}:rate:{bucket}"), u64::try_from(refill.as_micros()).ok()?);
        self.query(&key, cmd("EVAL").arg(TAKE_TOKEN).arg(1).arg(&key).arg(refill_us.max(1)).arg(capacity))
            .await
    }

    async fn query<T: FromRedisValue>(&self, key: &str, command: &Cmd) -> Option<T> {
        let unused = || Link::Down { retry_at: Instant::now(), is_reported: false };
        let (connection, was_reported) = match self.links.lock().entry(key.to_owned()).or_insert_with(unused)
        {
            Link::Up(connection) => (Some(connection.clone()), false),
            Link::Down { retry_at, .. } if Instant::now() < *retry_at => return None,
            Link::Down { retry_at, is_reported } => {
                // One caller tries to connect, and the others do not wait for it.
                *retry_at = Instant::now() + RETRY_INTERVAL;
                (None, *is_reported)
            }
        };
        let problem = match timeout(PATIENCE, self.ask_holder(connection, command)).await {
            Ok(Ok((answer, connection))) => {
                if was_reported {
                    tracing::info!(key, "Redis is back");
                }
                self.links.lock().insert(key.to_owned(), Link::Up(connection));
                return Some(answer);
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer".to_owned(),
        };
        let down = Link::Down { retry_at: Instant::now() + RETRY_INTERVAL, is_reported: true };
        if !matches!(
            self.links.lock().insert(key.to_owned(), down),
            Some(Link::Down { is_reported: true, .. })
        ) {
            let instead =
                if key == CHANNEL { "wake-ups go through Postgres" } else { "a rate limit applies per node" };
            tracing::warn!(problem, key, "Redis is down; {instead}");
        }
        None
    }

    /// Also returns the connection to the node that answered.
    async fn ask_holder<T: FromRedisValue>(
        &self,
        connection: Option<MultiplexedConnection>,
        command: &Cmd,
    ) -> RedisResult<(T, MultiplexedConnection)> {
        let mut connection = match connection {
            Some(connection) => connection,
            None => self.client.get_multiplexed_async_connection().await?,
        };
        let error = match command.query_async(&mut connection).await {
            Ok(answer) => return Ok((answer, connection)),
            Err(error) => error,
        };
        let Some(holder) = self.redirected_by(&error) else { return Err(error) };
        let mut connection = holder.get_multiplexed_async_connection().await?;
        Ok((command.query_async(&mut connection).await?, connection))
    }

    /// A client of the node that a `MOVED` error names, with the URL's credentials and TLS.
    fn redirected_by(&self, error: &RedisError) -> Option<Client> {
        let (node, _slot) = error.redirect_node().filter(|_| error.code() == Some("MOVED"))?;
        let (new_host, new_port) = node.rsplit_once(':')?;
        let settings = self.client.get_connection_info();
        let mut address = settings.addr().clone();
        let (ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. }) = &mut address
        else {
            return None;
        };
        *port = new_port.parse().ok()?;
        // A cluster that does not know its own address leaves the host out.
        if !new_host.is_empty() {
            new_host.clone_into(host);
        }
        Client::open(settings.clone().set_addr(address)).ok()
    }

    /// Returns when the connection breaks or falls silent.
    async fn subscribe(&self, receive: &Receiver<'_>) -> Option<()> {
        let (mut requests, mut messages) =
            timeout(PATIENCE, self.client.get_async_pubsub()).await.ok()?.ok()?.split();
        timeout(PATIENCE, requests.subscribe(CHANNEL)).await.ok()?.ok()?;
        loop {
            match timeout(PING_INTERVAL, messages.next()).await {
                Ok(message) => receive(&String::from_utf8_lossy(message?.get_payload_bytes())),
                Err(_) => timeout(PATIENCE, requests.ping::<()>()).await.ok()?.ok()?,
            }
        }
    }
}

#[async_trait]
impl Signals for Redis {
    async fn send(&self, text: &str) -> Result<()> {
        match (self.query::<()>(CHANNEL, cmd("PUBLISH").arg(CHANNEL).arg(text)).await, &self.fallback) {
            (None, Some(fallback)) => fallback.send(text).await,
            _ => Ok(()),
        }
    }

    /// Listens both ways, since any one sender may have lost Redis.
    async fn listen(&self, receive: &Receiver<'_>) -> Result<()> {
        let through_redis = async {
            loop {
                self.subscribe(receive).await;
                sleep(RETRY_INTERVAL).await;
            }
        };
        let Some(fallback) = &self.fallback else { return through_redis.await };
        let through_fallback = async {
            loop {
                _ = fallback.listen(receive).await;
                sleep(RETRY_INTERVAL).await;
            }
        };
        tokio::select! {
            ended = through_redis => ended,
            ended = through_fallback => ended,
        }
    }
}
