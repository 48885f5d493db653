//! `/metrics`, `/healthz` and `/readyz`.

use std::{
    convert::Infallible,
    fmt,
    str::FromStr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use http::{Response, StatusCode, header};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tracing::{info, warn};

use crate::{metrics::Metrics, state::State};

/// `host:port`, `:port` for every interface, or `0` for off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress(Option<(String, u16)>);

impl FromStr for BindAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "0" {
            return Ok(Self(None));
        }
        let parsed =
            text.rsplit_once(':').and_then(|(host, port)| Some((host.trim_matches(['[', ']']), port.parse().ok()?)));
        parsed.map(|(host, port)| Self(Some((host.into(), port)))).ok_or("expected host:port, :port, or 0 for off")
    }
}

impl fmt::Display for BindAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some((host, port)) => write!(f, "{host}:{port}"),
            None => f.write_str("0"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("can't listen on {address}: {cause}")]
pub struct ListenError {
    address: BindAddress,
    cause: std::io::Error,
}

impl BindAddress {
    async fn listen(&self) -> Result<Option<TcpListener>, ListenError> {
        let bound = match &self.0 {
            None => return Ok(None),
            // The first takes IPv4 too; the second is for hosts without IPv6.
            Some((host, port)) if host.is_empty() => match TcpListener::bind(("::", *port)).await {
                Err(_) => TcpListener::bind(("0.0.0.0", *port)).await,
                bound => bound,
            },
            Some((host, port)) => TcpListener::bind((host.as_str(), *port)).await,
        };
        bound.map(Some).map_err(|cause| ListenError { address: self.clone(), cause })
    }
}

/// Answers from the start, before there is any state to report.
#[derive(Clone)]
pub struct Admin {
    pub metrics: Arc<Metrics>,
    pub state: Arc<OnceLock<Arc<State>>>,
}

#[derive(Clone, Copy)]
struct Routes {
    metrics: bool,
    probes: bool,
}

impl Admin {
    /// The servers run on the caller's runtime, for as long as that lasts.
    pub async fn start(self, metrics: BindAddress, probes: BindAddress) -> Result<(), ListenError> {
        let shared = metrics == probes && metrics.0.as_ref().is_some_and(|(_, port)| *port != 0);
        let mut servers = vec![(metrics, Routes { metrics: true, probes: shared }, "metrics")];
        servers.extend((!shared).then_some((probes, Routes { metrics: false, probes: true }, "probes")));
        for (address, routes, what) in servers {
            if let Some(listener) = address.listen().await? {
                info!(address = listener.local_addr().ok().map(tracing::field::display), "serving {what}");
                tokio::spawn(self.clone().serve(listener, routes));
            }
        }
        Ok(())
    }

    async fn serve(self, listener: TcpListener, routes: Routes) {
        loop {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    warn!("can't accept a connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
            };
            let admin = self.clone();
            let service = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(admin.answer(request.uri().path(), routes)))
            });
            tokio::spawn(
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
            );
        }
    }

    fn answer(&self, path: &str, routes: Routes) -> Response<String> {
        const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        const TEXT: &str = "text/plain; charset=utf-8";
        let state = self.state.get().map(Arc::as_ref);
        let (status, content_type, body) = match path {
            "/metrics" if routes.metrics => {
                (StatusCode::OK, OPEN_METRICS, self.metrics.scrape(state.map(State::sample)))
            }
            "/readyz" if routes.probes && !state.is_some_and(State::is_ready) => {
                (StatusCode::SERVICE_UNAVAILABLE, TEXT, "the caches are not in sync yet\n".into())
            }
            "/healthz" | "/readyz" if routes.probes => (StatusCode::OK, TEXT, "ok\n".into()),
            _ => (StatusCode::NOT_FOUND, TEXT, "not found\n".into()),
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_parse() {
        let parsed = |text: &str| text.parse::<BindAddress>().map(|address| address.0);
        assert_eq!(parsed("0"), Ok(None));
        assert_eq!(parsed(":8080"), Ok(Some((String::new(), 8080))));
        assert_eq!(parsed("[::1]:1"), Ok(Some(("::1".into(), 1))));
        assert!(parsed("8080").is_err() && parsed("host:").is_err());
    }
}
