//! Requests to the API server: raw JSON in and out, each with a deadline, a rate limit and a metric.
//!
//! kube's typed calls buffer whole lists, fail a list for one bad object and log its body, so we use its client
//! only for connections and credentials.

pub mod backoff;
mod connection;
mod counts;
mod error;
pub mod hub_mode;
mod limiter;
mod list;
pub mod preflight;
mod request;
#[cfg(feature = "scripted")]
pub mod scripted;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::Body;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};

use self::{connection::Connection, counts::RequestLabels};
pub use self::{
    connection::WRAPPED_BASE64,
    counts::RequestCounts,
    error::{ApiError, Class},
    limiter::RateLimit,
    list::Selection,
    request::{Collection, Request},
};

pub const DEADLINE: Duration = Duration::from_secs(20);

/// They take 1.5 s in all, so a hub that is really out of reach is still reported quickly.
const REPEATS: u32 = 4;

#[derive(Clone)]
pub struct Api {
    client: Arc<Connection>,
    limiter: Option<Arc<limiter::Limiter>>,
    counts: RequestCounts,
    write_deadline: Option<WriteDeadline>,
    repeats: u32,
}

/// The time up to which this process may write. Checked as each write leaves, so that it holds even for a process
/// that was frozen and has not yet noticed that its Lease is gone.
#[derive(Clone)]
pub struct WriteDeadline(Arc<Mutex<Instant>>);

impl WriteDeadline {
    pub fn closed() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub fn set(&self, until: Instant) {
        *self.0.lock() = until;
    }

    pub fn until(&self) -> Instant {
        *self.0.lock()
    }
}

impl Api {
    /// The error says why no client can be set up.
    pub fn new(
        config: kube::Config,
        limit: Option<RateLimit>,
        counts: RequestCounts,
    ) -> Result<Self, String> {
        let limiter = limit.map(|limit| Arc::new(limiter::Limiter::new(limit)));
        Ok(Self {
            client: Arc::new(Connection::new(config)?),
            limiter,
            counts,
            write_deadline: None,
            repeats: 0,
        })
    }

    /// The same connections, for requests that must never queue behind others.
    pub fn unthrottled(&self) -> Self {
        Self {
            limiter: None,
            ..self.clone()
        }
    }

    /// Repeats a request after a brief fault. For callers that store nothing, and have no retries of their own.
    pub fn repeating(&self) -> Self {
        Self {
            repeats: REPEATS,
            ..self.clone()
        }
    }

    pub fn with_write_deadline(&self, write_deadline: WriteDeadline) -> Self {
        Self {
            write_deadline: Some(write_deadline),
            ..self.clone()
        }
    }

    pub fn plain_client(&self) -> Result<kube::Client, String> {
        self.client.plain_client()
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// `None` if the server says that the object does not exist.
    pub async fn find(&self, request: Request) -> Result<Option<String>, ApiError> {
        match self.call(request).await {
            Err(error) if error.class() == Class::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// Sends a request and returns the whole reply.
    pub async fn call(&self, request: Request) -> Result<String, ApiError> {
        Ok(self.call_with_head(request).await?.into_body())
    }

    /// For a caller that needs the reply's code or headers too.
    async fn call_with_head(&self, request: Request) -> Result<Response<String>, ApiError> {
        for failures in 1..=self.repeats {
            match self.call_once(request.clone()).await {
                Err(error) if error.is_brief() => pause_after(&error, failures).await,
                outcome => return outcome,
            }
        }
        self.call_once(request).await
    }

    pub async fn call_for<T: DeserializeOwned>(&self, request: Request) -> Result<T, ApiError> {
        serde_json::from_str(&self.call(request).await?)
            .map_err(|error| ApiError::transport(&error))
    }

    /// For a dry run, whose point is the server's own words. Gives the reply's text whatever its code.
    pub async fn ask(&self, request: Request) -> Result<(Option<ApiError>, String), ApiError> {
        let mut failures = 0;
        loop {
            let exchange = async {
                let (head, body) = self
                    .client
                    .send(request.http.clone()?.map(Body::from))
                    .await?
                    .into_parts();
                let text = read_text(body).await?;
                Ok((
                    (!head.status.is_success())
                        .then(|| ApiError::answered(head.status.as_u16(), &text, None)),
                    text,
                ))
            };
            failures += 1;
            match timeout(DEADLINE, exchange)
                .await
                .unwrap_or(Err(ApiError::TimedOut))
            {
                Ok((Some(error), _)) | Err(error)
                    if error.is_brief() && failures <= self.repeats =>
                {
                    pause_after(&error, failures).await
                }
                outcome => return outcome,
            }
        }
    }

    async fn call_once(&self, request: Request) -> Result<Response<String>, ApiError> {
        self.admit(&request).await?;
        let (verb, kind) = (request.verb, request.kind);
        let exchange = async {
            let (head, body) = self.send(request).await?.into_parts();
            Ok(Response::from_parts(head, read_text(body).await?))
        };
        timeout(DEADLINE, exchange)
            .await
            .unwrap_or_else(|_| Err(self.timed_out(verb, kind)))
    }

    /// Sends a request whose reply is read piece by piece, with [`next_chunk`].
    pub async fn open(&self, request: Request, patience: Duration) -> Result<Body, ApiError> {
        self.admit(&request).await?;
        let (verb, kind) = (request.verb, request.kind);
        timeout(patience, self.send(request))
            .await
            .unwrap_or_else(|_| Err(self.timed_out(verb, kind)))
            .map(Response::into_body)
    }

    async fn admit(&self, request: &Request) -> Result<(), ApiError> {
        if let Some(limiter) = self.limiter.as_ref().filter(|_| request.verb != "watch") {
            limiter.acquire().await;
        }
        match &self.write_deadline {
            Some(deadline) if request.is_write() && Instant::now() >= deadline.until() => {
                Err(ApiError::NotLeader)
            }
            _ => Ok(()),
        }
    }

    async fn send(
        &self,
        Request { verb, kind, http }: Request,
    ) -> Result<Response<Body>, ApiError> {
        let is_conditional = http
            .as_ref()
            .is_ok_and(|http| http.headers().contains_key(header::IF_NONE_MATCH));
        let response = self.client.send(http?.map(Body::from)).await;
        self.count(
            verb,
            kind,
            response.as_ref().map_or(0, |reply| reply.status().as_u16()),
        );
        let (head, body) = response?.into_parts();
        if head.status.is_success() || is_conditional && head.status == StatusCode::NOT_MODIFIED {
            return Ok(Response::from_parts(head, body));
        }
        let retry_after = head
            .headers
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        Err(ApiError::answered(
            head.status.as_u16(),
            &read_text(body).await.unwrap_or_default(),
            retry_after,
        ))
    }

    fn count(&self, verb: &'static str, kind: &'static str, code: u16) {
        self.counts
            .get_or_create(&RequestLabels { verb, kind, code })
            .inc();
    }

    fn timed_out(&self, verb: &'static str, kind: &'static str) -> ApiError {
        self.count(verb, kind, 0);
        ApiError::TimedOut
    }
}

async fn pause_after(error: &ApiError, failures: u32) {
    sleep(
        error
            .retry_after()
            .unwrap_or_else(|| backoff::delay(failures, DEADLINE)),
    )
    .await;
}

async fn read_text(mut body: Body) -> Result<String, ApiError> {
    let mut text = Vec::new();
    while let Some(chunk) = read_chunk(&mut body).await? {
        text.extend_from_slice(&chunk);
    }
    String::from_utf8(text).map_err(|error| ApiError::transport(&error.utf8_error()))
}

async fn read_chunk(body: &mut Body) -> Result<Option<Bytes>, ApiError> {
    let frame = body
        .frame()
        .await
        .transpose()
        .map_err(|error| ApiError::transport(&error))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// The next piece of a reply, or an error after `patience` of silence.
pub async fn next_chunk(body: &mut Body, patience: Duration) -> Result<Option<Bytes>, ApiError> {
    timeout(patience, read_chunk(body))
        .await
        .unwrap_or(Err(ApiError::TimedOut))
}
