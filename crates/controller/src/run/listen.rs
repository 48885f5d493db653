//! Where the servers of a process listen.

use std::{fmt, str::FromStr, time::Duration};

use tokio::net::{TcpListener, TcpStream};
use tracing::warn;

/// `host:port`, `:port` for every interface, or `0` for off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress(Option<(String, u16)>);

impl FromStr for BindAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "0" {
            return Ok(Self(None));
        }
        let parsed = text
            .rsplit_once(':')
            .and_then(|(host, port)| Some((host.trim_matches(['[', ']']), port.parse().ok()?)));
        parsed
            .map(|(host, port)| Self(Some((host.into(), port))))
            .ok_or("expected host:port, :port, or 0 for off")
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
    pub fn is_off(&self) -> bool {
        self.0.is_none()
    }

    /// Port 0 asks for any free one, so two such addresses are never the same.
    pub(crate) fn is_same_socket(&self, other: &Self) -> bool {
        self == other && self.0.as_ref().is_some_and(|(_, port)| *port != 0)
    }

    pub(crate) async fn listen(&self) -> Result<Option<TcpListener>, ListenError> {
        let bound = match &self.0 {
            None => return Ok(None),
            // The first takes IPv4 too; the second is for hosts without IPv6.
            Some((host, port)) if host.is_empty() => match TcpListener::bind(("::", *port)).await {
                Err(_) => TcpListener::bind(("0.0.0.0", *port)).await,
                bound => bound,
            },
            Some((host, port)) => TcpListener::bind((host.as_str(), *port)).await,
        };
        bound.map(Some).map_err(|cause| ListenError {
            address: self.clone(),
            cause,
        })
    }
}

/// The next connection. An error, such as too many open files, passes with time.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) => warn!("can't accept a connection: {error}"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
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
