//! A Helm release on a test hub.

use crate::{CHART, IMAGE, arguments_of, support::*};

pub const NAMESPACE: &str = "fleet-system";
pub const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/fleet-system/deployments/fleet-workgen";

pub fn hub_with_restricted_namespace(crds: Crds, server_flags: &'static [&'static str]) -> Hub {
    let hub = Hub::start(&HubOptions { crds, server_flags, ..Default::default() }).unwrap();
    hub.create(&namespace("app")).unwrap();
    let mut restricted = namespace(NAMESPACE);
    restricted["metadata"]["labels"] = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    hub.create(&restricted).unwrap();
    hub
}

pub fn helm(hub: &Hub, arguments: &[&str]) -> String {
    let mut helm = hub.command("helm").unwrap();
    output_of(helm.current_dir(repository()).args(arguments).args(["--namespace", NAMESPACE]), b"").expect(0).stdout
}

pub fn token(hub: &Hub) -> std::path::PathBuf {
    hub.kubeconfig_with_token(&hub.token_of(NAMESPACE, "fleet-workgen").unwrap()).unwrap()
}

/// Installs or upgrades, and starts what the Deployment's pod would run. Also returns the notes.
pub fn deploy(hub: &Hub, verb: &str, values: &[&str]) -> (Generator, String) {
    let (metrics, probes) = (free_port().unwrap(), free_port().unwrap());
    let loopback =
        format!("--set=metrics.host=127.0.0.1,metrics.port={metrics},probes.host=127.0.0.1,probes.port={probes}");
    let notes = helm(hub, &[&[verb, "fleet-workgen", CHART, IMAGE, &loopback], values].concat());
    let mut generator =
        Generator::with_arguments(hub, &token(hub), &arguments_of(&hub.get(DEPLOYMENT).unwrap()), probes);
    generator.wait_ready();
    generator.port = metrics;
    (generator, notes)
}

pub fn may(hub: &Hub, request: &str) -> bool {
    let mut kubectl = hub.command("kubectl").unwrap();
    output_of(kubectl.env("KUBECONFIG", token(hub)).args(["auth", "can-i"]).args(request.split(' ')), b"").code == 0
}
