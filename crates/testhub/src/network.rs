//! What may stand between a client and a hub, on loopback: an HTTP proxy and an OIDC issuer. Also a bare TLS client.

use std::{
    io::{Read, Write},
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::runtime;

pub struct Server {
    pub port: u16,
    requests: Arc<Mutex<Vec<String>>>,
    _stop: DropGuard,
}

type Requests = Arc<Mutex<Vec<String>>>;

impl Server {
    fn start<F>(serve: impl Fn(TcpStream, Requests) -> F + Send + 'static) -> Result<Self>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let listener = runtime().block_on(TcpListener::bind("127.0.0.1:0"))?;
        let (port, requests, stop) = (
            listener.local_addr()?.port(),
            Requests::default(),
            CancellationToken::new(),
        );
        let seen = requests.clone();
        runtime().spawn(stop.clone().run_until_cancelled_owned(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, seen.clone()));
            }
        }));
        Ok(Self {
            port,
            requests,
            _stop: stop.drop_guard(),
        })
    }

    /// An HTTP proxy that takes every host name for 127.0.0.1. It records the target of each CONNECT.
    pub fn http_proxy() -> Result<Self> {
        Self::start(async |stream, requests| {
            let (mut client, mut head) = (BufReader::new(stream), String::new());
            while client.read_line(&mut head).await? > 2 {}
            let target = head.split(' ').nth(1).context("no request")?;
            let port: u16 = target.rsplit(':').next().unwrap_or("").parse()?;
            requests.lock().push(target.into());
            let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            Ok(tokio::io::copy_bidirectional(&mut client, &mut server)
                .await
                .map(drop)?)
        })
    }

    /// An issuer with the hub's certificate, which gives this token for any refresh. It records each request's body.
    pub fn oidc_issuer(hub_folder: &Path, id_token: &str) -> Result<Self> {
        let certificate = CertificateDer::from_pem_file(hub_folder.join("tls.crt"))?;
        let key = PrivateKeyDer::from_pem_file(hub_folder.join("tls.key"))?;
        #[allow(
            deprecated,
            reason = "kube compiles ring in, and that is the one provider"
        )]
        let config = rustls::ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)?;
        let (acceptor, id_token) = (
            tokio_rustls::TlsAcceptor::from(Arc::new(config)),
            id_token.to_owned(),
        );
        Self::start(move |stream, requests| {
            let (acceptor, id_token) = (acceptor.clone(), id_token.clone());
            async move {
                let endpoint = format!("https://{}/token", stream.local_addr()?);
                // One document serves as both the discovery and the token response.
                let reply = json!({"token_endpoint": endpoint, "id_token": id_token}).to_string();
                let answer = |request: http::Request<Incoming>| async {
                    let body = request.into_body().collect().await?.to_bytes();
                    requests.lock().push(String::from_utf8_lossy(&body).into());
                    anyhow::Ok(http::Response::new(reply.clone()))
                };
                let stream = TokioIo::new(acceptor.accept(stream).await?);
                Ok(http1::Builder::new()
                    .serve_connection(stream, service_fn(answer))
                    .await?)
            }
        })
    }

    /// What has come in since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock())
    }
}

/// A connection on loopback, for requests that no HTTP client would send.
pub struct TlsClient(rustls::StreamOwned<rustls::ClientConnection, std::net::TcpStream>);

impl TlsClient {
    pub fn connect(port: u16, trusted: &Path) -> Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(trusted)?)?;
        #[allow(
            deprecated,
            reason = "kube compiles ring in, and that is the one provider"
        )]
        let config = rustls::ClientConfig::builder()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connection = rustls::ClientConnection::new(config.into(), "127.0.0.1".try_into()?)?;
        Ok(Self(rustls::StreamOwned::new(
            connection,
            std::net::TcpStream::connect(("127.0.0.1", port))?,
        )))
    }

    pub fn send(&mut self, text: &str) -> Result<()> {
        self.0.write_all(text.as_bytes())?;
        Ok(self.0.flush()?)
    }

    /// Waits for a response, and returns its status code.
    pub fn status(&mut self) -> Result<u16> {
        let mut start = [0; "HTTP/1.1 200".len()];
        self.0.read_exact(&mut start)?;
        Ok(str::from_utf8(&start["HTTP/1.1 ".len()..])?.parse()?)
    }
}
