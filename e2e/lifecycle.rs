use crate::{CHART, IMAGE, arguments_of, support::*};

const NAMESPACE: &str = "fleet-system";
const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/fleet-system/deployments/fleet-workgen";

fn hub_with_restricted_namespace(crds: Crds) -> Hub {
    let hub = start_hub(crds);
    let mut restricted = namespace(NAMESPACE);
    restricted["metadata"]["labels"] = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    hub.create(&restricted).unwrap();
    hub
}

fn helm(hub: &Hub, arguments: &[&str]) -> String {
    let mut helm = hub.command("helm").unwrap();
    output_of(helm.current_dir(repository()).args(arguments).args(["--namespace", NAMESPACE]), b"").expect(0).stdout
}

fn token(hub: &Hub) -> std::path::PathBuf {
    let path = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts/fleet-workgen/token");
    let reply = hub.request("POST", &path, Some(&json!({"spec": {}}))).unwrap().json().unwrap();
    hub.kubeconfig_with_token(reply["status"]["token"].as_str().unwrap()).unwrap()
}

/// Installs or upgrades, and starts what the Deployment's pod would run. Also returns the notes.
fn deploy(hub: &Hub, verb: &str, values: &[&str]) -> (Generator, String) {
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

fn may(hub: &Hub, request: &str) -> bool {
    let mut kubectl = hub.command("kubectl").unwrap();
    output_of(kubectl.env("KUBECONFIG", token(hub)).args(["auth", "can-i"]).args(request.split(' ')), b"").code == 0
}

#[test]
fn a_placement_lives_through_install_upgrade_and_uninstall() {
    let hub = hub_with_restricted_namespace(Crds::Given(Vec::new()));
    let extras =
        "--set=crds.install=true,networkPolicy.enabled=true,flowSchema.enabled=true,grafanaDashboard.enabled=true";
    helm(&hub, &["install", "fleet-workgen", CHART, IMAGE, extras]);
    eventually(|| cli_on(&hub, &["audit"]).code, 0);
    hub.wait_for_kinds().unwrap();
    let (mut first, notes) = deploy(&hub, "upgrade", &[extras]);
    assert!(!notes.contains("WARNING"), "{notes}");

    let deployment = hub.get(DEPLOYMENT).unwrap();
    assert_eq!(deployment["spec"]["replicas"], 2);
    let metadata = json!({"name": "admitted", "namespace": NAMESPACE});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": deployment["spec"]["template"]["spec"]});
    hub.create(&pod).expect("the pod passes the restricted level");
    for request in [
        "get secrets -A",
        "delete clusterresourcebindings",
        "patch works -A",
        "update works -A --subresource=status",
        "update leases/other -n fleet-system",
    ] {
        assert!(!may(&hub, request), "{request}");
    }

    let cases = [Scope::Cluster, Scope::Namespaced].map(|scope| Case::on(&hub, scope));
    for case in &cases {
        case.place_available(&parts(&["a", "b"]));
        case.roll(json!({"resourceSnapshotName": "absent", "applyStrategy": {"type": "ReportDiff"}}));
        case.expect(OVERRIDE_FAILED);
        eventually(|| case.events(), ["Warning OverriddenFailed"]);
    }

    // Without the CRDs in its manifest any more, Helm must still leave them.
    let (mut second, _) = deploy(&hub, "upgrade", &["--set=onMismatch=repair"]);
    first.process.signal("TERM").unwrap();
    assert!(first.process.wait().unwrap().success());
    for case in &cases {
        case.roll_out(1, &parts(&["c"]));
        case.expect(DIFF_IN_PROGRESS);
    }
    hub.delete(&cases[0].path()).unwrap();
    eventually(|| cases[0].is_gone(), true);
    assert!(cases[0].works().is_empty());
    second.process.kill();
    assert!(hub.requests("fleet-workgen/").unwrap().iter().all(|request| !request.brief().ends_with("403")));

    helm(&hub, &["upgrade", "fleet-workgen", CHART, IMAGE, extras]);
    helm(&hub, &["uninstall", "fleet-workgen"]);
    assert!(hub.find(DEPLOYMENT).unwrap().is_none());
    let definitions = hub.list("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").unwrap();
    assert_eq!(definitions.iter().filter(|crd| crd["metadata"]["deletionTimestamp"].is_null()).count(), 8);
    assert_eq!(cases[1].values(), ["c"]);
}

#[test]
fn beside_kubefleets_agent_shadow_mode_cannot_write_and_active_mode_warns() {
    let hub = hub_with_restricted_namespace(crds());
    let pod =
        json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "agent", "image": "hub-agent"}]}});
    let spec = json!({"selector": {"matchLabels": {"a": "b"}}, "template": pod});
    let metadata = json!({"name": "agent", "namespace": NAMESPACE});
    hub.create(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})).unwrap();

    let (shadow, notes) = deploy(&hub, "install", &["--set=mode=shadow,shadowGraceSeconds=0"]);
    assert!(notes.contains("fleet-system/agent") && !notes.contains("WARNING"), "{notes}");
    for request in [
        "create works -A",
        "update works -A",
        "delete works -A",
        "update clusterresourcebindings",
        "update resourcebindings -A --subresource=status",
        "create leases -n fleet-system",
    ] {
        assert!(!may(&hub, request), "{request}");
    }
    let case = Case::on(&hub, Scope::Cluster);
    case.publish(0, &parts(&["a"]));
    case.bind(json!({}));
    eventually(|| shadow.metric("workgen_shadow_findings{finding=\"missing\"}"), 1.0);

    let (_active, notes) = deploy(&hub, "upgrade", &["--set=mode=active"]);
    assert_has(&notes, &["WARNING: a KubeFleet hub agent runs here (fleet-system/agent)"]);
    case.expect(IN_PROGRESS);
    eventually(|| shadow.metric("workgen_shadow_findings"), 0.0);
}
