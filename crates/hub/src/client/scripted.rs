//! An [`Api`] whose requests a closure answers, for tests of timing under tokio's paused clock.

#![allow(clippy::unwrap_used, reason = "only tests use it")]

use std::{convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Api, connection::Connection};

#[derive(Clone, Debug)]
pub struct Asked {
    pub method: String,
    pub uri: String,
    pub body: Value,
    pub at: Instant,
}

pub enum Reply {
    Json(Value),
    Refusal(u16),
    /// The request is never answered.
    Silence,
    /// A watch that has no events, and whose connection breaks after so long.
    BreaksAfter(Duration),
}

pub struct Scripted {
    pub api: Api,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Scripted {
    pub fn new(answer: impl Fn(&Asked) -> Reply + Send + Sync + 'static) -> Self {
        let (answer, asked) = (Arc::new(answer), Arc::<Mutex<Vec<Asked>>>::default());
        let log = asked.clone();
        let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let (answer, log) = (answer.clone(), log.clone());
            async move {
                let (head, body) = request.into_parts();
                let body = serde_json::from_slice(&body.collect().await.unwrap().to_bytes())
                    .unwrap_or_default();
                let asked = Asked {
                    method: head.method.to_string(),
                    uri: head.uri.to_string(),
                    body,
                    at: Instant::now(),
                };
                let reply = answer(&asked);
                log.lock().push(asked);
                Ok::<_, Infallible>(respond(reply).await)
            }
        });
        let client = Arc::new(Connection::over(kube::Client::new(service, "default")));
        Self {
            api: Api {
                client,
                limiter: None,
                counts: Default::default(),
                write_deadline: None,
                repeats: 0,
            },
            asked,
        }
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Asked> {
        std::mem::take(&mut self.asked.lock())
    }
}

type Frames = stream::BoxStream<'static, std::io::Result<Frame<Bytes>>>;

async fn respond(reply: Reply) -> http::Response<StreamBody<Frames>> {
    let whole = |json: Value| stream::iter([Ok(Frame::data(json.to_string().into()))]).boxed();
    let (code, frames) = match reply {
        Reply::Json(json) => (200, whole(json)),
        Reply::Refusal(404) => (404, whole(json!({"reason": "NotFound"}))),
        Reply::Refusal(code) => (code, whole(json!({}))),
        Reply::Silence => std::future::pending().await,
        Reply::BreaksAfter(time) => (
            200,
            stream::once(sleep(time))
                .map(|()| Err(std::io::ErrorKind::ConnectionReset.into()))
                .boxed(),
        ),
    };
    http::Response::builder()
        .status(code)
        .body(StreamBody::new(frames))
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_request_that_hangs_ends_at_the_deadline() {
    let (hub, started) = (Scripted::new(|_| Reply::Silence), Instant::now());
    let error = hub
        .api
        .call(super::Request::discovery("/apis"))
        .await
        .unwrap_err();
    assert!(error.is_ambiguous());
    assert_eq!(started.elapsed(), super::DEADLINE);
}
