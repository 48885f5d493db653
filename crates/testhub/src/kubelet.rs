//! Runs the chart's Deployment, on a hub that has no kubelet.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{Hub, Process, free_port, http_get, objects::EPOCH, wait_until};

/// The product, with a Deployment's arguments, its ServiceAccount's token and its mounted Secrets.
pub struct Pod {
    pub process: Process,
    pub metrics_port: u16,
    pub probe_port: u16,
    /// Stands for the container's root.
    root: PathBuf,
    deployment: Value,
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or("")
}

fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object
        .pointer(pointer)
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}

impl Pod {
    /// A pod listens on every interface. This one listens on loopback: the webhook at its Service's address, and the
    /// metrics and probes on free ports.
    pub fn start(hub: &Hub, product: &Path, deployment: &Value) -> Result<Self> {
        let root = tempfile::Builder::new()
            .prefix("pod-")
            .tempdir_in(hub.folder())?
            .keep();
        mount_secrets(hub, deployment, &root)?;
        let (namespace, name) = (
            text(deployment, "/metadata/namespace"),
            text(deployment, "/metadata/name"),
        );
        let (metrics_port, probe_port) = (free_port()?, free_port()?);
        let mut command = Command::new(product);
        for argument in items(deployment, "/spec/template/spec/containers/0/args")
            .iter()
            .filter_map(Value::as_str)
        {
            command.arg(match argument.split_once('=') {
                Some((flag @ "--metrics-bind-address", _)) => {
                    format!("{flag}=127.0.0.1:{metrics_port}")
                }
                Some((flag @ "--health-probe-bind-address", _)) => {
                    format!("{flag}=127.0.0.1:{probe_port}")
                }
                Some((flag @ "--webhook-bind-address", port)) if port.starts_with(':') => {
                    let service = hub.get(&format!(
                        "/api/v1/namespaces/{namespace}/services/{name}-pause"
                    ))?;
                    format!(
                        "{flag}={}{port}",
                        service["spec"]["clusterIP"]
                            .as_str()
                            .context("no address")?
                    )
                }
                Some((flag, path)) if path.starts_with('/') => {
                    format!("{flag}={}{path}", root.display())
                }
                _ => argument.into(),
            });
        }
        let token = hub.token_of(
            namespace,
            text(deployment, "/spec/template/spec/serviceAccountName"),
        )?;
        command
            .env_clear()
            .env("KUBECONFIG", hub.kubeconfig_with_token(&token)?);
        let process = Process::start(&mut command, &root.join("log"))?;
        Ok(Self {
            process,
            metrics_port,
            probe_port,
            root,
            deployment: deployment.clone(),
        })
    }

    pub fn is_ready(&self) -> bool {
        http_get(self.probe_port, "/readyz").is_ok_and(|(code, _)| code == 200)
    }

    /// Brings the mounted Secrets up to date, as a kubelet does every minute or so.
    pub fn remount(&self, hub: &Hub) -> Result<()> {
        mount_secrets(hub, &self.deployment, &self.root)
    }
}

fn mount_secrets(hub: &Hub, deployment: &Value, root: &Path) -> Result<()> {
    let (namespace, pod) = (
        text(deployment, "/metadata/namespace"),
        &deployment["spec"]["template"]["spec"],
    );
    for mount in items(pod, "/containers/0/volumeMounts") {
        let volume = items(pod, "/volumes")
            .iter()
            .find(|volume| volume["name"] == mount["name"]);
        let source = &volume.context("a mount has no volume")?["secret"];
        let secret = hub.find(&format!(
            "/api/v1/namespaces/{namespace}/secrets/{}",
            text(source, "/secretName")
        ))?;
        ensure!(
            secret.is_some() || source["optional"] == true,
            "the Secret of {source} is missing"
        );
        let folder = root.join(text(mount, "/mountPath").trim_start_matches('/'));
        fs::create_dir_all(&folder)?;
        for (key, value) in secret
            .iter()
            .filter_map(|secret| secret["data"].as_object())
            .flatten()
        {
            fs::write(
                folder.join(key),
                BASE64_STANDARD.decode(value.as_str().unwrap_or(""))?,
            )?;
        }
    }
    Ok(())
}

/// Keeps one pod of the release `fleet-workgen` in `fleet-system` running, and reports it in the Deployment's status.
pub struct Kubelet {
    /// What the next pod runs.
    pub product: PathBuf,
    pub pod: Option<Pod>,
}

impl Kubelet {
    pub const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/fleet-system/deployments/fleet-workgen";

    pub fn new(product: &Path) -> Self {
        Self {
            product: product.into(),
            pod: None,
        }
    }

    /// Runs a command, which may wait for the Deployment, and returns once the pod is what the Deployment says.
    pub fn run(&mut self, hub: &Hub, command: &mut Command) -> Result<Output> {
        let child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let waiter = std::thread::spawn(|| child.wait_with_output());
        wait_until("a command to end", || {
            let synced = self.sync(hub);
            ensure!(
                waiter.is_finished(),
                "it still runs, and the kubelet says {synced:?}"
            );
            Ok(())
        })?;
        self.wait_ready(hub)?;
        Ok(waiter.join().ok().context("lost the command's output")??)
    }

    /// Starts the pod again if it has ended or was killed.
    pub fn wait_ready(&mut self, hub: &Hub) -> Result<()> {
        wait_until("the Deployment's pod", || self.sync(hub))
    }

    /// Fails until all is as the Deployment says.
    fn sync(&mut self, hub: &Hub) -> Result<()> {
        let Some(deployment) = hub.find(Self::DEPLOYMENT)? else {
            return self.stop_pod();
        };
        if deployment["spec"]["replicas"] == 0 {
            self.stop_pod()?;
        } else {
            self.run_pod(hub, &deployment)?;
        }
        if deployment["status"]["observedGeneration"] != deployment["metadata"]["generation"] {
            hub.patch(
                &format!("{}/status", Self::DEPLOYMENT),
                &json!({"status": ready_status(&deployment)}),
            )?;
        }
        Ok(())
    }

    fn run_pod(&mut self, hub: &Hub, deployment: &Value) -> Result<()> {
        if self
            .pod
            .as_ref()
            .is_some_and(|pod| pod.deployment["spec"]["template"] != deployment["spec"]["template"])
        {
            self.stop_pod()?;
        }
        let mut pod = self
            .pod
            .take()
            .map_or_else(|| Pod::start(hub, &self.product, deployment), Ok)?;
        ensure!(
            pod.process.exited()?.is_none(),
            "the pod has ended:\n{}",
            pod.process.log_tail()
        );
        let pod = self.pod.insert(pod);
        pod.remount(hub)?;
        ensure!(
            pod.is_ready(),
            "the pod is not ready:\n{}",
            pod.process.log_tail()
        );
        Ok(())
    }

    fn stop_pod(&mut self) -> Result<()> {
        let Some(mut pod) = self.pod.take() else {
            return Ok(());
        };
        pod.process.signal("TERM")?;
        pod.process.wait().map(drop)
    }
}

/// The status of a Deployment all of whose pods are up to date and ready.
pub fn ready_status(deployment: &Value) -> Value {
    let replicas = &deployment["spec"]["replicas"];
    let condition = |type_, reason| json!({"type": type_, "status": "True", "reason": reason, "lastUpdateTime": EPOCH});
    json!({
        "observedGeneration": deployment["metadata"]["generation"],
        "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas,
        "conditions": [condition("Available", "MinimumReplicasAvailable"), condition("Progressing", "NewReplicaSetAvailable")],
    })
}
