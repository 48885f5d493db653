//! Which hub to talk to, and through which proxy, as kubectl would decide it.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use http::Uri;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError, LoadDataError};
use secrecy::ExposeSecret;

use crate::client::WRAPPED_BASE64;

/// The kubeconfig and the context that the user has named.
pub struct Kubeconfigs {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Kubeconfigs {
    pub async fn config(&self) -> Result<kube::Config> {
        self.find_config().await.context("can't find a hub to connect to (see --kubeconfig and --context)")
    }

    pub fn context_name(&self) -> Option<String> {
        self.context.clone().or_else(|| self.read().ok()?.current_context)
    }

    async fn find_config(&self) -> Result<kube::Config> {
        let file = self.read()?;
        // A kubeconfig that fails must not give way to the pod's own cluster, which may be another hub.
        if self.kubeconfig.is_none() && self.context.is_none() && file.contexts.is_empty() && file.clusters.is_empty() {
            let is_named = std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
            ensure!(!is_named, "KUBECONFIG names no file that has a cluster");
            return kube::Config::incluster().map_err(|_| anyhow!("there is no ~/.kube/config, and this is no pod"));
        }
        self.load(file).await
    }

    fn read(&self) -> Result<Kubeconfig> {
        let paths = match &self.kubeconfig {
            Some(path) => vec![path.clone()],
            None => default_paths().into_iter().filter(|path| path.try_exists().unwrap_or(true)).collect(),
        };
        let merge = |merged: Kubeconfig, path: &PathBuf| {
            let mut file = Kubeconfig::read_from(path)?;
            unset_empty_fields(&mut file, path);
            merged.merge(file)
        };
        paths.iter().try_fold(Kubeconfig::default(), merge).map_err(first_line)
    }

    async fn load(&self, file: Kubeconfig) -> Result<kube::Config> {
        let own_proxy = self.proxy_url_in(&file);
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|error| {
            if matches!(error, KubeconfigError::ParseNoProxy(_)) {
                restart_without_empty_no_proxy_entries();
            }
            first_line(error)
        })?;
        let server = &config.cluster_url;
        ensure!(
            server.scheme().is_some() && server.host().is_some(),
            "the kubeconfig's server needs a scheme: write it as https://HOST:PORT"
        );
        let from_environment = config.proxy_url.take().filter(|_| takes_environments_proxy(&config.cluster_url));
        // The kubeconfig's own proxy is used whatever NO_PROXY says.
        let proxy = own_proxy.or(from_environment.map(|url| url.to_string()));
        let with_scheme = proxy.map(|url| if url.contains("://") { url } else { format!("http://{url}") });
        config.proxy_url = with_scheme.map(|url| url.parse()).transpose().context("the proxy's URL is invalid")?;
        Ok(config)
    }

    fn proxy_url_in(&self, file: &Kubeconfig) -> Option<String> {
        let name = self.context.as_ref().or(file.current_context.as_ref())?;
        let context = file.contexts.iter().find(|named| named.name == *name)?.context.as_ref()?;
        let cluster = file.clusters.iter().find(|named| named.name == context.cluster)?.cluster.as_ref()?;
        cluster.proxy_url.clone().filter(|url| !url.is_empty())
    }
}

fn default_paths() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => std::env::split_paths(&paths).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    }
}

/// To kubectl an empty string is an absent field. kube has by now made an empty path the kubeconfig's own folder.
fn unset_empty_fields(file: &mut Kubeconfig, path: &Path) {
    let unset_path = |field: &mut Option<String>| drop(field.take_if(|given| Some(Path::new(given)) == path.parent()));
    let unset = |field: &mut Option<String>| drop(field.take_if(|given| given.is_empty()));
    unset(&mut file.current_context);
    for cluster in file.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        unset_path(&mut cluster.certificate_authority);
        unset(&mut cluster.certificate_authority_data);
        unset(&mut cluster.tls_server_name);
    }
    for user in file.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        [&mut user.client_certificate, &mut user.client_key, &mut user.token_file].into_iter().for_each(unset_path);
        unset(&mut user.client_certificate_data);
        for secret in [&mut user.client_key_data, &mut user.token] {
            secret.take_if(|given| given.expose_secret().is_empty());
        }
    }
}

fn takes_environments_proxy(server: &Uri) -> bool {
    let host = server.host().unwrap_or("").trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    server.scheme_str() == Some("https") && !is_loopback
}

/// `NO_PROXY=$NO_PROXY,host` often leaves an empty entry. kubectl skips it, kube fails on it, and kube reads only the
/// environment, which a running program can't safely change. Returns if there is no such entry.
fn restart_without_empty_no_proxy_entries() {
    #[cfg(unix)]
    if let Ok(program) = std::env::current_exe() {
        use std::os::unix::process::CommandExt;
        let mut command = std::process::Command::new(program);
        for name in ["NO_PROXY", "no_proxy"] {
            let value = std::env::var(name).unwrap_or_default();
            let cleaned = value.split(',').filter(|entry| !entry.trim().is_empty()).collect::<Vec<_>>().join(",");
            if cleaned != value {
                command.env(name, cleaned);
            }
        }
        if command.get_envs().len() > 0 {
            // This returns only on a failure, and then the caller reports the variable.
            let _ = command.args(std::env::args_os().skip(1)).exec();
        }
    }
}

/// The lines after it would quote the kubeconfig, credentials and all.
fn first_line(error: KubeconfigError) -> anyhow::Error {
    let remedy = match error {
        KubeconfigError::LoadCertificateAuthority(LoadDataError::DecodeBase64(_)) => WRAPPED_BASE64,
        _ => "",
    };
    anyhow!("{}{remedy}", error.to_string().lines().next().unwrap_or(""))
}
