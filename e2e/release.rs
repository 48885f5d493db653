//! A Helm release on a test hub.

use std::sync::{Arc, LazyLock};

use workgen_testhub::hub_agent::HubAgent;

use crate::{CHART, IMAGE, support::*};

pub const NAMESPACE: &str = "fleet-system";
pub const DEPLOYMENT: &str = Kubelet::DEPLOYMENT;
pub const WEBHOOK: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/fleet-workgen-pause";
/// It spares a test the wait for a Lease that a killed pod still holds.
pub const ALONE: &str = "--set=leaderElection.enabled=false,replicaCount=1";

/// What KubeFleet's generator gets for a status, a Work's deletion, and the finalizer's removal.
pub const PAUSED: [u16; 3] = [429, 422, 422];
pub const DENIED: [u16; 3] = [422; 3];
pub const OPEN: [u16; 3] = [200; 3];

pub fn hub_with(options: HubOptions) -> Hub {
    let hub = Hub::start(&options).unwrap();
    add_namespaces(&hub);
    hub
}

pub fn hub_of(versions: Versions) -> Arc<Hub> {
    static NEWEST: LazyLock<HubPool> = LazyLock::new(|| pool_of(Versions::Newest));
    static OLDEST: LazyLock<HubPool> = LazyLock::new(|| pool_of(Versions::Oldest));
    let pool = match versions {
        Versions::Newest => &NEWEST,
        Versions::Oldest => &OLDEST,
    };
    let hub = pool.lend().unwrap();
    add_namespaces(&hub);
    hub
}

fn pool_of(versions: Versions) -> HubPool {
    HubPool::new(HubOptions {
        versions,
        ..Default::default()
    })
}

fn add_namespaces(hub: &Hub) {
    hub.create(&namespace("app")).unwrap();
    let mut restricted = namespace(NAMESPACE);
    restricted["metadata"]["labels"] = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    hub.create(&restricted).unwrap();
}

pub fn try_helm(hub: &Hub, arguments: &[&str]) -> Ran {
    let mut helm = hub.command("helm").unwrap();
    output_of(
        helm.current_dir(repository())
            .args(["--namespace", NAMESPACE])
            .args(arguments),
        b"",
    )
}

#[track_caller]
pub fn helm(hub: &Hub, arguments: &[&str]) -> String {
    try_helm(hub, arguments).expect(0).stdout
}

#[track_caller]
pub fn upgrade(hub: &Hub, values: &str) -> String {
    helm(
        hub,
        &[
            "upgrade",
            "fleet-workgen",
            CHART,
            "--reuse-values",
            "--set",
            values,
        ],
    )
}

/// Starts what the Deployment's pod would run.
pub fn start_pod(hub: &Hub) -> Pod {
    let mut pod = Pod::start(hub, binary(), &hub.get(DEPLOYMENT).unwrap()).unwrap();
    let port = pod.probe_port;
    pod.process
        .wait_for("readiness", || readiness(port))
        .unwrap();
    pod
}

/// Installs or upgrades, and starts a pod. Also returns the notes.
pub fn deploy(hub: &Hub, verb: &str, values: &[&str]) -> (Generator, String) {
    // The pod of an earlier revision may still have its port.
    let port = format!("--set=fence.pause.port={}", free_port().unwrap());
    let notes = helm(
        hub,
        &[&[verb, "fleet-workgen", CHART, IMAGE, &port], values].concat(),
    );
    let Pod {
        process,
        metrics_port,
        ..
    } = start_pod(hub);
    (
        Generator {
            process,
            port: metrics_port,
        },
        notes,
    )
}

pub fn may(hub: &Hub, request: &str) -> bool {
    let kubeconfig = hub
        .kubeconfig_with_token(&hub.token_of(NAMESPACE, "fleet-workgen").unwrap())
        .unwrap();
    let mut kubectl = hub.command("kubectl").unwrap();
    output_of(
        kubectl
            .env("KUBECONFIG", kubeconfig)
            .args(["auth", "can-i"])
            .args(request.split(' ')),
        b"",
    )
    .code
        == 0
}

/// A placement that the hub agent's generator has brought to Available.
pub fn served_by<'a>(agent: &mut HubAgent, hub: &'a Hub, scope: Scope) -> Case<'a> {
    let case = Case::on(hub, scope);
    agent
        .run_during(|| drop(case.place_available(&parts(&["a", "b"]))))
        .unwrap();
    case
}

/// Waits until admission has caught up with a change of the policies or the webhook.
#[track_caller]
pub fn wait_for_answers(agent: &HubAgent, case: &Case, expected: [u16; 3]) {
    eventually(
        || agent.probe(&case.binding(), &case.work("work")).unwrap(),
        expected,
    );
}
