//! The tutorial's hub. Our controller is real, and stand-ins play KubeFleet's hub agent and three members.

mod members;
mod placements;

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use workgen_api::{Kind, PLACEMENT_GROUP, keys};

use self::members::Members;
use crate::{Hub, HubOptions, Kubelet, User, objects::namespace, read_documents, repository, tool};

pub struct Playground {
    members: Members,
    _kubelet: Kubelet,
    /// A shell script that leads to this hub, and into a copy of the example's files.
    pub environment: PathBuf,
    hub: Hub,
}

/// It takes any object of the kind, so KubeFleet's own validation is missing.
pub fn lenient_crd(kind: &str, scope: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": "v1beta1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{PLACEMENT_GROUP}")},
        "spec": {"group": PLACEMENT_GROUP, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]},
    })
}

impl Playground {
    pub fn start(product: &Path) -> Result<Self> {
        let hub = Hub::start(&HubOptions {
            without_audit_log: true,
            ..HubOptions::default()
        })?;
        hub.install(&[
            lenient_crd(Kind::ClusterResourcePlacement.name(), "Cluster"),
            lenient_crd(Kind::ResourceOverride.name(), "Namespaced"),
            lenient_crd("ResourceEnvelope", "Namespaced"),
        ])?;
        let mut clusters = Vec::new();
        for cluster in read_documents(&repository().join("examples/clusters.yaml"))? {
            let name = cluster["metadata"]["name"]
                .as_str()
                .unwrap_or_default()
                .to_owned();
            hub.create(&namespace(&keys::member_namespace(&name)))?;
            hub.create(&cluster)?;
            clusters.push(name);
        }
        let mut kubelet = Kubelet::new(product);
        let mut helm = hub.command("helm")?;
        helm.current_dir(repository())
            .args(["install", "fleet-workgen", "charts/fleet-workgen"]);
        helm.args([
            "-n",
            "fleet-system",
            "--create-namespace",
            "--wait",
            "--set=image.repository=demo",
        ]);
        let installed = kubelet.run(&hub, &mut helm)?;
        ensure!(
            installed.status.success(),
            "{}",
            String::from_utf8_lossy(&installed.stderr)
        );
        let environment = write_environment(&hub, product)?;
        Ok(Self {
            members: Members::new(clusters),
            _kubelet: kubelet,
            environment,
            hub,
        })
    }

    /// Lets the stand-ins work. A round that loses a race with the user or the controller is made up for by the next.
    pub fn play(&mut self, until: impl Fn() -> bool) {
        let mut last_error = None;
        while !until() {
            let round = placements::roll_out(&self.hub, &self.members.names())
                .and(self.members.apply(&self.hub));
            let error = round.err().map(|error| format!("{error:#}"));
            if let Some(lasting) = error.as_ref().filter(|_| error == last_error) {
                eprintln!("a stand-in can't go on: {lasting}");
            }
            last_error = error;
            std::thread::sleep(Duration::from_millis(250));
        }
    }
}

fn write_environment(hub: &Hub, product: &Path) -> Result<PathBuf> {
    let folder = hub.folder().join("tutorial");
    for (from, to) in [("examples/git", "git"), ("examples/tutorial", ".")] {
        fs::create_dir_all(folder.join(to))?;
        for file in fs::read_dir(repository().join(from))? {
            let file = file?;
            fs::copy(file.path(), folder.join(to).join(file.file_name()))?;
        }
    }
    let kubectl = tool("kubectl")?;
    let programs = [product, &kubectl]
        .map(|program| program.parent().unwrap_or(program).display().to_string());
    let script = format!(
        "export KUBECONFIG='{}' PATH='{}':\"$PATH\"\ncd '{}'\n",
        hub.kubeconfig(User::Admin)?.display(),
        programs.join(":"),
        folder.display()
    );
    let path = hub.folder().join("tutorial.sh");
    fs::write(&path, script)?;
    Ok(path)
}
