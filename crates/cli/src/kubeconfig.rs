//! Which hub to talk to, and through which proxy, as kubectl would decide it.

use std::{net::IpAddr, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use http::Uri;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

#[derive(clap::Args)]
pub struct HubFlags {
    /// The hub's kubeconfig [default: $KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "PATH")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl HubFlags {
    pub async fn config(&self) -> Result<kube::Config> {
        let is_inferred = self.kubeconfig.is_none() && self.context.is_none();
        let config = match self.load().await {
            Err(error) if is_inferred => kube::Config::incluster().map_err(|_| error),
            loaded => loaded,
        };
        config.context("can't find a hub to connect to (see --kubeconfig and --context)")
    }

    async fn load(&self) -> Result<kube::Config> {
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from).map_err(first_line)?;
        let own_proxy = self.proxy_url_in(&file);
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|error| {
            if matches!(error, KubeconfigError::ParseNoProxy(_)) {
                restart_without_empty_no_proxy_entries();
            }
            first_line(error)
        })?;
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
    anyhow!("{}", error.to_string().lines().next().unwrap_or(""))
}
