//! kube's client, with credentials that are renewed, and errors that never quote them.

use std::{io::IsTerminal, path::PathBuf, sync::Arc, time::Duration};

use http::{HeaderValue, Request, Response, StatusCode, header};
use jiff::Timestamp;
use kube::{
    client::{AuthError, Body},
    config::ExecInteractiveMode,
};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

use super::ApiError;

/// A plugin is run no more often than this, however many requests are refused.
const LEAST_AGE: Duration = Duration::from_secs(2);
const TOKEN_FILE_AGE: Duration = Duration::from_secs(60);

/// The end of a message about a kubeconfig's field.
pub const WRAPPED_BASE64: &str =
    ". If its base64 is wrapped, put it on one line, as `base64 -w0` does";

pub(super) struct Connection {
    config: kube::Config,
    /// We read it ourselves, because kube would send the newline at its end.
    token_file: Option<PathBuf>,
    current: Mutex<Credentials>,
}

#[derive(Clone)]
struct Credentials {
    client: kube::Client,
    bearer: Option<HeaderValue>,
    since: Instant,
    refused: bool,
}

impl Connection {
    pub fn new(mut config: kube::Config) -> Result<Self, String> {
        // We decide what to repeat: a POST that is sent twice hides whether the first was stored.
        config.default_retry = false;
        config.read_timeout = None;
        let agent = HeaderValue::from_static(concat!("fleet-workgen/", env!("CARGO_PKG_VERSION")));
        config.headers.push((header::USER_AGENT, agent));
        // An interactive plugin writes to our standard error. That is for a person's login, and not for a log.
        if let Some(exec) = config
            .auth_info
            .exec
            .as_mut()
            .filter(|_| !std::io::stderr().is_terminal())
        {
            exec.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        let token_file = config.auth_info.token_file.take().map(PathBuf::from);
        if token_file.is_some() {
            config.auth_info.token = None;
        }
        let (client, bearer) = (
            connect(&config)?,
            token_file.as_ref().map(read_bearer).transpose()?,
        );
        let current = Mutex::new(Credentials {
            client,
            bearer,
            since: Instant::now(),
            refused: false,
        });
        Ok(Self {
            config,
            token_file,
            current,
        })
    }

    #[cfg(feature = "scripted")]
    pub fn over(client: kube::Client) -> Self {
        let current = Mutex::new(Credentials {
            client,
            bearer: None,
            since: Instant::now(),
            refused: false,
        });
        Self {
            config: kube::Config::new(http::Uri::default()),
            token_file: None,
            current,
        }
    }

    /// A client for kube's own calls, with the credentials of this moment.
    pub fn plain_client(&self) -> Result<kube::Client, String> {
        let Credentials { client, bearer, .. } = self.current.lock().clone();
        let Some(bearer) = bearer else {
            return Ok(client);
        };
        let mut config = self.config.clone();
        config.headers.push((header::AUTHORIZATION, bearer));
        connect(&config)
    }

    pub fn default_namespace(&self) -> &str {
        &self.config.default_namespace
    }

    pub async fn send(
        self: &Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<Body>, ApiError> {
        let Credentials { client, bearer, .. } = self.credentials();
        request
            .headers_mut()
            .extend(bearer.map(|bearer| (header::AUTHORIZATION, bearer)));
        let response = client
            .send(request)
            .await
            .map_err(|error| ApiError::Transport(describe(&error, &self.config)))?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.current.lock().refused = true;
        }
        Ok(response)
    }

    /// Starts a renewal if one is due. A plugin may take long, so requests go on with the old credentials meanwhile.
    fn credentials(self: &Arc<Self>) -> Credentials {
        let mut current = self.current.lock();
        let age = current.since.elapsed();
        let has_run_out = current.refused
            || current
                .client
                .valid_until()
                .is_some_and(|end| end <= Timestamp::now());
        if has_run_out && age > LEAST_AGE || self.token_file.is_some() && age > TOKEN_FILE_AGE {
            // Until the renewal ends, the credentials don't age, and so no second one starts.
            current.since = Instant::now() + Duration::from_secs(3600);
            let connection = self.clone();
            tokio::task::spawn_blocking(move || connection.renew());
        }
        current.clone()
    }

    fn renew(&self) {
        let renewed = match &self.token_file {
            Some(path) => read_bearer(path).map(|bearer| self.current.lock().bearer = Some(bearer)),
            None if self.config.auth_info.exec.is_none() => Ok(()),
            None => connect(&self.config).map(|client| self.current.lock().client = client),
        };
        let mut current = self.current.lock();
        (current.since, current.refused) = (Instant::now(), false);
        if let Err(cause) = renewed {
            warn!("can't renew the credentials: {cause}");
        }
    }
}

fn connect(config: &kube::Config) -> Result<kube::Client, String> {
    config
        .clone()
        .try_into()
        .map_err(|error| describe(&error, config))
}

fn read_bearer(path: &PathBuf) -> Result<HeaderValue, String> {
    let failed = |cause: &dyn std::fmt::Display| {
        format!("can't read the token in {}: {cause}", path.display())
    };
    let token = std::fs::read_to_string(path).map_err(|error| failed(&error))?;
    let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|error| failed(&error))?;
    bearer.set_sensitive(true);
    Ok(bearer)
}

/// kube's own texts quote a plugin's output and a proxy's URL, and either may hold a secret.
fn describe(error: &kube::Error, config: &kube::Config) -> String {
    let causes = || {
        std::iter::successors(Some(error as &dyn std::error::Error), |error| {
            error.source()
        })
    };
    let exec = config.auth_info.exec.as_ref();
    let plugin = format!(
        "the kubeconfig's exec plugin {:?}",
        exec.and_then(|exec| exec.command.as_deref()).unwrap_or("")
    );
    match (
        causes().find_map(|cause| cause.downcast_ref::<AuthError>()),
        error,
    ) {
        (Some(AuthError::AuthExecStart(cause)), _) => {
            let hint = exec
                .and_then(|exec| exec.install_hint.as_deref())
                .unwrap_or("");
            let words: Vec<_> = hint.split_whitespace().collect();
            format!("can't run {plugin}: {cause}. {}", words.join(" "))
                .trim_end()
                .into()
        }
        (Some(AuthError::AuthExecRun { out, .. }), _) => {
            format!(
                "{plugin} failed ({}). Its output may hold a token, so run it yourself to see why",
                out.status
            )
        }
        (Some(AuthError::AuthExecParse(_)), _) => format!("{plugin} printed no ExecCredential"),
        (Some(other), _) => other.to_string(),
        (None, kube::Error::ProxyProtocolUnsupported { .. }) => {
            "the proxy's scheme must be http, https or socks5".into()
        }
        (None, _) => {
            let innermost = causes().last().map(ToString::to_string).unwrap_or_default();
            if causes().any(|cause| cause.to_string().contains("base64")) {
                return format!(
                    "the kubeconfig's client certificate or key can't be decoded{WRAPPED_BASE64}"
                );
            }
            if innermost.contains("UnsupportedCertVersion") {
                return "the client certificate is of X.509 version 1, and only version 3 is supported. Sign it again \
                        with an extension, such as extendedKeyUsage=clientAuth"
                    .into();
            }
            let proxy = config.proxy_url.as_ref().and_then(|url| url.host());
            innermost
                + &proxy
                    .map(|host| format!(" (through the proxy {host})"))
                    .unwrap_or_default()
        }
    }
}
