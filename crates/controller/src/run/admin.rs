//! `/metrics`, `/healthz` and `/readyz`.

use std::{convert::Infallible, sync::Arc};

use http::{Response, StatusCode, header};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tracing::info;

use crate::run::{
    health::Health,
    listen::{BindAddress, ListenError, accept},
    metrics::Metrics,
};

/// Answers from the start, before there is any state to report.
#[derive(Clone)]
pub struct Admin {
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
}

#[derive(Clone, Copy)]
struct Routes {
    metrics: bool,
    probes: bool,
}

impl Admin {
    /// The servers run on the caller's runtime, for as long as that lasts.
    pub async fn start(self, metrics: BindAddress, probes: BindAddress) -> Result<(), ListenError> {
        let shared = metrics.is_same_socket(&probes);
        let mut servers = vec![(
            metrics,
            Routes {
                metrics: true,
                probes: shared,
            },
            "metrics",
        )];
        servers.extend((!shared).then_some((
            probes,
            Routes {
                metrics: false,
                probes: true,
            },
            "probes",
        )));
        for (address, routes, what) in servers {
            if let Some(listener) = address.listen().await? {
                info!(
                    address = listener.local_addr().ok().map(tracing::field::display),
                    "serving {what}"
                );
                tokio::spawn(self.clone().serve(listener, routes));
            }
        }
        Ok(())
    }

    async fn serve(self, listener: TcpListener, routes: Routes) {
        loop {
            let stream = accept(&listener).await;
            let admin = self.clone();
            let service = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(
                    admin.answer(request.uri().path(), routes),
                ))
            });
            tokio::spawn(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .serve_connection(TokioIo::new(stream), service),
            );
        }
    }

    fn answer(&self, path: &str, routes: Routes) -> Response<String> {
        const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        const TEXT: &str = "text/plain; charset=utf-8";
        let (status, content_type, body) = match path {
            "/metrics" if routes.metrics => {
                let sample = self
                    .health
                    .controller
                    .get()
                    .map(|controller| controller.sample());
                (
                    StatusCode::OK,
                    OPEN_METRICS,
                    self.metrics.scrape(self.health.check(), sample),
                )
            }
            "/readyz" if routes.probes => match self.health.check() {
                Ok(()) => (StatusCode::OK, TEXT, "ok\n".into()),
                Err(why) => (StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("{why}\n")),
            },
            "/healthz" if routes.probes => (StatusCode::OK, TEXT, "ok\n".into()),
            _ => (StatusCode::NOT_FOUND, TEXT, "not found\n".into()),
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response.headers_mut().insert(
            header::CONTENT_TYPE,
            header::HeaderValue::from_static(content_type),
        );
        response
    }
}
