//! Which hub to talk to, and through which proxy, as kubectl would decide it.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::Uri;
use kube::config::{
    AuthInfo, Cluster, KubeConfigOptions, Kubeconfig, KubeconfigError, LoadDataError,
};
use serde_json::Value;

use crate::client::WRAPPED_BASE64;

/// The kubeconfig and the context that the user has named.
pub struct Kubeconfigs {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Kubeconfigs {
    pub async fn config(&self) -> Result<kube::Config> {
        self.find_config()
            .await
            .context("can't find a hub to connect to (see --kubeconfig and --context)")
    }

    pub fn context_name(&self) -> Option<String> {
        self.context
            .clone()
            .or_else(|| self.read().ok()?.current_context)
    }

    async fn find_config(&self) -> Result<kube::Config> {
        let file = self.read()?;
        // A kubeconfig that fails must not give way to the pod's own cluster, which may be another hub.
        if self.kubeconfig.is_none()
            && self.context.is_none()
            && file.contexts.is_empty()
            && file.clusters.is_empty()
        {
            let is_named = std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
            ensure!(!is_named, "KUBECONFIG names no file that has a cluster");
            return kube::Config::incluster()
                .map_err(|_| anyhow!("there is no ~/.kube/config, and this is no pod"));
        }
        self.load(file).await
    }

    fn read(&self) -> Result<Kubeconfig> {
        let paths = match &self.kubeconfig {
            Some(path) => vec![path.clone()],
            None => default_paths()
                .into_iter()
                .filter(|path| path.try_exists().unwrap_or(true))
                .collect(),
        };
        let merge = |merged: Kubeconfig, path: &PathBuf| merged.merge(Kubeconfig::read_from(path)?);
        paths
            .iter()
            .try_fold(Kubeconfig::default(), merge)
            .map_err(first_line)
    }

    async fn load(&self, file: Kubeconfig) -> Result<kube::Config> {
        let context = self.context_in(&file);
        let cluster = file
            .clusters
            .iter()
            .find(|named| Some(&named.name) == context.map(|context| &context.cluster));
        let user = file
            .auth_infos
            .iter()
            .find(|named| Some(&named.name) == context.and_then(|context| context.user.as_ref()));
        let cluster = cluster.and_then(|named| named.cluster.as_ref());
        if let Some(field) = empty_field(cluster, user.and_then(|named| named.auth_info.as_ref())) {
            bail!("the kubeconfig's {field} is empty; remove that field");
        }
        let own_proxy = cluster
            .and_then(|cluster| cluster.proxy_url.clone())
            .filter(|url| !url.is_empty());
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..Default::default()
        };
        let mut config = kube::Config::from_custom_kubeconfig(file, &options)
            .await
            .map_err(first_line)?;
        let server = &config.cluster_url;
        ensure!(
            server.scheme().is_some() && server.host().is_some(),
            "the kubeconfig's server needs a scheme: write it as https://HOST:PORT"
        );
        let from_environment = config
            .proxy_url
            .take()
            .filter(|_| takes_environments_proxy(&config.cluster_url));
        // The kubeconfig's own proxy is used whatever NO_PROXY says.
        let proxy = own_proxy.or(from_environment.map(|url| url.to_string()));
        let with_scheme = proxy.map(|url| {
            if url.contains("://") {
                url
            } else {
                format!("http://{url}")
            }
        });
        config.proxy_url = with_scheme
            .map(|url| url.parse())
            .transpose()
            .context("the proxy's URL is invalid")?;
        Ok(config)
    }

    fn context_in<'a>(&self, file: &'a Kubeconfig) -> Option<&'a kube::config::Context> {
        let name = self.context.as_ref().or(file.current_context.as_ref())?;
        file.contexts
            .iter()
            .find(|named| named.name == *name)?
            .context
            .as_ref()
    }
}

fn default_paths() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => std::env::split_paths(&paths).collect(),
        None => std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .into_iter()
            .collect(),
    }
}

/// To kubectl an empty string is an absent field, and kube would take it for a certificate or a path.
fn empty_field(cluster: Option<&Cluster>, user: Option<&AuthInfo>) -> Option<String> {
    let parts = [
        serde_json::to_value(cluster).ok()?,
        serde_json::to_value(user).ok()?,
    ];
    let mut fields = parts.iter().filter_map(Value::as_object).flatten();
    let is_credential = |name: &str| {
        ["cert", "client-key", "token", "tls"]
            .iter()
            .any(|part| name.contains(part))
    };
    // kube has by now made an empty path the kubeconfig's own folder.
    let is_empty = |value: &Value| {
        value
            .as_str()
            .is_some_and(|text| text.is_empty() || Path::new(text).is_dir())
    };
    fields
        .find(|(name, value)| is_credential(name) && is_empty(value))
        .map(|(name, _)| name.clone())
}

fn takes_environments_proxy(server: &Uri) -> bool {
    let host = server.host().unwrap_or("").trim_matches(['[', ']']);
    let is_loopback = host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback());
    server.scheme_str() == Some("https") && !is_loopback
}

/// The lines after it would quote the kubeconfig, credentials and all.
fn first_line(error: KubeconfigError) -> anyhow::Error {
    let remedy = match error {
        KubeconfigError::LoadCertificateAuthority(LoadDataError::DecodeBase64(_)) => WRAPPED_BASE64,
        KubeconfigError::ParseNoProxy(_) => {
            "; check NO_PROXY, and remove any comma that leaves an entry empty"
        }
        _ => "",
    };
    anyhow!("{}{remedy}", error.to_string().lines().next().unwrap_or(""))
}
