//! The pause: an admission webhook that puts the workers of KubeFleet's generator to sleep.
//!
//! Behind the fence, that generator would retry each denied status for ever. But it has a fixed number of workers, and
//! its client sleeps for as long as the `Retry-After` of a 429 says. The fence holds without the pause, so whatever goes
//! wrong here only costs the hub some requests.

mod certificate;
mod review;

use std::{convert::Infallible, path::PathBuf, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::timeout,
};
use tracing::{debug, info};

use self::certificate::Certificate;
use crate::run::{
    listen::{BindAddress, ListenError, accept},
    metrics::{Metrics, PauseAnswer},
};

/// A review holds a binding twice, and the API server takes no object above 3 MiB.
const LARGEST_REVIEW: usize = 7 << 20;
/// All the reviews that are being read share this many bytes.
const READ_BUDGET: usize = 4 * LARGEST_REVIEW;
/// The API server opens one for each worker of that generator, which has 200 by default.
const MOST_CONNECTIONS: usize = 512;
/// For a handshake, and for a body. The API server gives up on us after the same time.
const DEADLINE: Duration = Duration::from_secs(5);
/// Longer than the API server keeps an idle connection, so that it never sends on one that we are closing.
const IDLE_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct PauseOptions {
    pub address: BindAddress,
    /// Holds `tls.crt` and `tls.key`.
    pub certificate_folder: PathBuf,
}

struct Webhook {
    certificate: Certificate,
    read_budget: Semaphore,
    metrics: Arc<Metrics>,
}

/// The server runs on the caller's runtime, for as long as that lasts.
pub async fn start(options: PauseOptions, metrics: Arc<Metrics>) -> Result<(), ListenError> {
    let Some(listener) = options.address.listen().await? else {
        return Ok(());
    };
    info!(
        address = listener.local_addr().ok().map(tracing::field::display),
        "serving the pause"
    );
    let certificate = Certificate::load(options.certificate_folder);
    tokio::spawn(
        Arc::new(Webhook {
            certificate,
            read_budget: Semaphore::new(READ_BUDGET),
            metrics,
        })
        .serve(listener),
    );
    Ok(())
}

impl Webhook {
    async fn serve(self: Arc<Self>, listener: TcpListener) {
        let connections = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        loop {
            let stream = accept(&listener).await;
            // Beyond the limit a connection is closed at once, and the API server goes on without our answer.
            let Ok(permit) = connections.clone().try_acquire_owned() else {
                continue;
            };
            let webhook = self.clone();
            tokio::spawn(async move {
                webhook.serve_connection(stream).await;
                drop(permit);
            });
        }
    }

    async fn serve_connection(&self, stream: TcpStream) {
        let Some(acceptor) = self.certificate.acceptor() else {
            return self
                .metrics
                .count_pause_answer(PauseAnswer::HandshakeFailed);
        };
        let _ = stream.set_nodelay(true);
        let handshake = timeout(DEADLINE, acceptor.accept(stream))
            .await
            .map_err(std::io::Error::from)
            .flatten();
        let stream = match handshake {
            Ok(stream) => stream,
            Err(error) => {
                debug!("a TLS handshake for the pause failed: {error}");
                return self
                    .metrics
                    .count_pause_answer(PauseAnswer::HandshakeFailed);
            }
        };
        let service = service_fn(async |request| Ok::<_, Infallible>(self.answer(request).await));
        let mut server = http1::Builder::new();
        server
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_LIMIT)
            .max_buf_size(32 << 10);
        let _ = server.serve_connection(TokioIo::new(stream), service).await;
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<String> {
        let reviewed = timeout(DEADLINE, self.review(request))
            .await
            .unwrap_or(Err(StatusCode::REQUEST_TIMEOUT));
        let (answer, status, body) = match reviewed {
            Ok((answer, review)) => (answer, StatusCode::OK, review),
            Err(status) => (PauseAnswer::BadRequest, status, String::new()),
        };
        self.metrics.count_pause_answer(answer);
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response.headers_mut().insert(
            header::CONTENT_TYPE,
            header::HeaderValue::from_static("application/json"),
        );
        response
    }

    async fn review(
        &self,
        request: Request<Incoming>,
    ) -> Result<(PauseAnswer, String), StatusCode> {
        if request.method() != Method::POST {
            return Err(StatusCode::METHOD_NOT_ALLOWED);
        }
        let body = request.into_body();
        let length = body.size_hint().exact().unwrap_or(LARGEST_REVIEW as u64);
        if length > LARGEST_REVIEW as u64 {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        let _reserved = self.read_budget.acquire_many(length as u32).await;
        review::answer(&read(body).await?).ok_or(StatusCode::BAD_REQUEST)
    }
}

async fn read(body: Incoming) -> Result<Bytes, StatusCode> {
    match Limited::new(body, LARGEST_REVIEW).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(StatusCode::PAYLOAD_TOO_LARGE),
        Err(_) => Err(StatusCode::BAD_REQUEST),
    }
}
