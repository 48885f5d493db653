//! A loopback proxy in front of the real API server, which injects faults by rule.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Client, Hub, User, hub::write_kubeconfig, runtime, wait_until};

type Body = UnsyncBoxBody<Bytes, anyhow::Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this code, and never asks the server.
    Answer(u16),
    /// Answers 200 with this JSON. Discovery is then served group by group, so that a rule can stand in for one.
    Reply(&'static str),
    /// 429 with a Retry-After of so many seconds.
    Throttle(u64),
    /// Lets the server store the write, then cuts the connection.
    LoseReply,
    /// Holds the request, or a watch's events, until the rule ends.
    Hold,
    /// Cuts the connection, and never asks the server.
    Cut,
    /// Swallows a watch's events until the rule ends, then says that its resourceVersion has expired.
    Expire,
    /// Cuts a watch that has been open for so many seconds, as a load balancer cuts an idle connection.
    CutAfter(u64),
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// Any of GET, POST, PUT, DELETE and WATCH, or empty for all.
    pub methods: &'static str,
    /// Each must occur in the request's path or body.
    pub texts: Vec<String>,
    pub fault: Fault,
    pub times: usize,
}

impl Rule {
    pub fn new(methods: &'static str, texts: &[&str], fault: Fault) -> Self {
        Self {
            methods,
            texts: texts.iter().map(ToString::to_string).collect(),
            fault,
            times: usize::MAX,
        }
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }
}

struct Active {
    rule: Rule,
    hits: Mutex<Vec<Instant>>,
    ended: CancellationToken,
}

/// The rule ends when this is dropped.
pub struct RuleHandle {
    active: Arc<Active>,
    _guard: DropGuard,
}

impl RuleHandle {
    /// When the rule struck.
    pub fn hits(&self) -> Vec<Instant> {
        self.active.hits.lock().clone()
    }

    pub fn wait_for_hits(&self, count: usize) -> Result<()> {
        wait_until(&format!("{count} hits of {:?}", self.active.rule), || {
            ensure!(
                self.hits().len() >= count,
                "there are {}",
                self.hits().len()
            );
            Ok(())
        })
    }
}

struct Shared {
    upstream: Client,
    rules: Mutex<Vec<Arc<Active>>>,
    requests: AtomicUsize,
}

pub struct Proxy {
    shared: Arc<Shared>,
    pub kubeconfig: PathBuf,
    _stop: DropGuard,
}

impl Proxy {
    /// Requests reach the hub as [`User::Generator`].
    pub fn start(hub: &Hub) -> Result<Self> {
        let upstream = Client::new(&hub.kubeconfig(User::Generator)?)?;
        let shared = Arc::new(Shared {
            upstream,
            rules: Mutex::default(),
            requests: AtomicUsize::new(0),
        });
        let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0"))?;
        let kubeconfig = write_kubeconfig(
            hub.folder(),
            &format!("http://{}", listener.local_addr()?),
            "unused",
        )?;
        let stop = CancellationToken::new();
        runtime().spawn(stop.clone().run_until_cancelled_owned(accept(
            listener,
            shared.clone(),
            stop.clone(),
        )));
        Ok(Self {
            shared,
            kubeconfig,
            _stop: stop.drop_guard(),
        })
    }

    pub fn add(&self, rule: Rule) -> RuleHandle {
        let active = Arc::new(Active {
            rule,
            hits: Mutex::default(),
            ended: CancellationToken::new(),
        });
        let mut rules = self.shared.rules.lock();
        rules.retain(|active| !active.ended.is_cancelled());
        rules.push(active.clone());
        RuleHandle {
            _guard: active.ended.clone().drop_guard(),
            active,
        }
    }

    /// How many requests have come in.
    pub fn requests(&self) -> usize {
        self.shared.requests.load(SeqCst)
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>, stop: CancellationToken) {
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| forward(shared.clone(), request));
        tokio::spawn(stop.clone().run_until_cancelled_owned(
            http1::Builder::new().serve_connection(TokioIo::new(stream), service),
        ));
    }
}

impl Shared {
    fn strike(&self, method: &str, text: &str) -> Option<Arc<Active>> {
        let rules = self.rules.lock();
        let active = rules.iter().find(|active| {
            let Active { rule, hits, ended } = &***active;
            (rule.methods.is_empty() || rule.methods.contains(method))
                && !ended.is_cancelled()
                && hits.lock().len() < rule.times
                && rule.texts.iter().all(|wanted| text.contains(wanted))
        })?;
        active.hits.lock().push(Instant::now());
        Some(active.clone())
    }
}

async fn forward(shared: Arc<Shared>, request: Request<Incoming>) -> Result<Response<Body>> {
    shared.requests.fetch_add(1, SeqCst);
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let uri = head.uri.to_string();
    let is_watch = uri.contains("watch=true");
    let struck = shared.strike(
        if is_watch {
            "WATCH"
        } else {
            head.method.as_str()
        },
        &format!("{uri} {}", String::from_utf8_lossy(&body)),
    );
    match struck.as_ref().map(|active| (active.rule.fault, active)) {
        Some((Fault::Answer(code), _)) => return status(code, None),
        Some((Fault::Reply(json), _)) => return reply(Response::builder(), json.into()),
        Some((Fault::Throttle(seconds), _)) => return status(429, Some(seconds)),
        Some((Fault::Cut, _)) => bail!("cut"),
        Some((Fault::Hold, active)) => active.ended.cancelled().await,

        _ => {}
    }
    for name in ["authorization", "host"] {
        head.headers.remove(name);
    }
    if head.uri.path() == "/apis"
        && shared
            .rules
            .lock()
            .iter()
            .any(|active| matches!(active.rule.fault, Fault::Reply(_)))
    {
        head.headers.remove("accept");
    }
    let (head, body) = shared
        .upstream
        .0
        .send(Request::from_parts(head, body.into()))
        .await?
        .into_parts();
    let body = match struck.map(|active| active.rule.fault) {
        Some(Fault::LoseReply) => {
            body.collect().await?;
            bail!("lost");
        }
        Some(Fault::CutAfter(seconds)) => cut_after(seconds, body),
        _ if is_watch => watch_events(shared, uri, body),
        _ => body.map_err(anyhow::Error::from).boxed_unsync(),
    };
    Ok(Response::from_parts(head, body))
}

fn cut_after(seconds: u64, body: kube::client::Body) -> Body {
    let frames = body
        .into_data_stream()
        .map_ok(Frame::data)
        .map_err(anyhow::Error::from);
    let until_cut = frames.take_until(tokio::time::sleep(Duration::from_secs(seconds)));
    BodyExt::boxed_unsync(StreamBody::new(
        until_cut.chain(stream::once(async { bail!("cut") })),
    ))
}

/// Rules act on watches that are already open, at their next event.
fn watch_events(shared: Arc<Shared>, uri: String, body: kube::client::Body) -> Body {
    let chunks = body.into_data_stream().map_err(anyhow::Error::from).boxed();
    let events = stream::try_unfold(
        (chunks, true, shared, uri),
        |(mut chunks, at_line_start, shared, uri)| async move {
            let Some(chunk) = chunks.try_next().await? else {
                return Ok(None);
            };
            if let Some(active) = at_line_start
                .then(|| shared.strike("WATCH", &uri))
                .flatten()
            {
                ensure!(active.rule.fault != Fault::Cut, "cut");
                active.ended.cancelled().await;
                if active.rule.fault == Fault::Expire {
                    let gone = json!({"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired"}});
                    return Ok(Some((
                        Frame::data(format!("{gone}\n").into()),
                        (stream::empty().boxed(), true, shared, uri),
                    )));
                }
            }
            let at_line_start = chunk.ends_with(b"\n");
            Ok(Some((
                Frame::data(chunk),
                (chunks, at_line_start, shared, uri),
            )))
        },
    );
    BodyExt::boxed_unsync(StreamBody::new(events))
}

fn status(code: u16, retry_after: Option<u64>) -> Result<Response<Body>> {
    let reason = http::StatusCode::from_u16(code)?
        .canonical_reason()
        .unwrap_or("")
        .replace(' ', "");
    let body = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason});
    let mut response = Response::builder().status(code);
    if let Some(wait) = retry_after {
        response = response.header("retry-after", wait);
    }
    reply(response, body.to_string())
}

fn reply(response: http::response::Builder, json: String) -> Result<Response<Body>> {
    Ok(response.header("content-type", "application/json").body(
        Full::from(json)
            .map_err(|never| match never {})
            .boxed_unsync(),
    )?)
}
