use crate::{CHART, IMAGE, release::*, support::*};

#[test]
fn a_placement_lives_through_install_upgrade_and_uninstall() {
    let hub = hub_with(HubOptions {
        crds: Crds::Given(Vec::new()),
        ..Default::default()
    });
    let extras = "--set=crds.install=true,networkPolicy.enabled=true,flowSchema.enabled=true,grafanaDashboard.enabled=true";
    helm(&hub, &["install", "fleet-workgen", CHART, IMAGE, extras]);
    eventually(|| cli_on(&hub, &["audit"]).code, 0);
    hub.wait_for_kinds().unwrap();
    let (mut first, notes) = deploy(&hub, "upgrade", &[extras]);
    assert!(!notes.contains("WARNING"), "{notes}");

    let flow_control = |path: &str| {
        hub.get(&format!("/apis/flowcontrol.apiserver.k8s.io/v1/{path}"))
            .unwrap()
    };
    let shares = |schema: &str| {
        let level = flow_control(&format!("flowschemas/{schema}"))["spec"]["priorityLevelConfiguration"]["name"].take();
        let level = flow_control(&format!(
            "prioritylevelconfigurations/{}",
            level.as_str().unwrap()
        ));
        level["spec"]["limited"]["nominalConcurrencyShares"]
            .as_i64()
            .unwrap()
    };
    assert!(shares("fleet-workgen") >= shares("service-accounts"));

    let deployment = hub.get(DEPLOYMENT).unwrap();
    assert_eq!(deployment["spec"]["replicas"], 2);
    let metadata = json!({"name": "admitted", "namespace": NAMESPACE});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": deployment["spec"]["template"]["spec"]});
    hub.create(&pod)
        .expect("the pod passes the restricted level");
    for request in [
        "get secrets -A",
        "delete clusterresourcebindings",
        "patch works -A",
        "update clusterresourceplacements",
        "update leases/other -n fleet-system",
    ] {
        assert!(!may(&hub, request), "{request}");
    }

    let cases = [Scope::Cluster, Scope::Namespaced].map(|scope| Case::on(&hub, scope));
    for case in &cases {
        case.place_available(&parts(&["a", "b"]));
        case.roll(
            json!({"resourceSnapshotName": "absent", "applyStrategy": {"type": "ReportDiff"}}),
        );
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
    assert!(
        hub.requests("fleet-workgen/")
            .unwrap()
            .iter()
            .all(|request| !request.brief().ends_with("403"))
    );

    helm(&hub, &["upgrade", "fleet-workgen", CHART, IMAGE, extras]);
    helm(&hub, &["uninstall", "fleet-workgen"]);
    assert!(hub.find(DEPLOYMENT).unwrap().is_none());
    let definitions = hub
        .list("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
        .unwrap();
    assert_eq!(
        definitions
            .iter()
            .filter(|crd| crd["metadata"]["deletionTimestamp"].is_null())
            .count(),
        8
    );
    assert_eq!(cases[1].values(), ["c"]);
}

#[test]
fn shadow_mode_cannot_write() {
    let hub = hub_of(Versions::Newest);
    let (shadow, notes) = deploy(&hub, "install", &["--set=mode=shadow,shadowGraceSeconds=0"]);
    assert!(
        notes.contains("No fence stands") && !notes.contains("WARNING"),
        "{notes}"
    );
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
    eventually(
        || shadow.metric("workgen_shadow_findings{finding=\"missing\"}"),
        1.0,
    );

    let (_active, notes) = deploy(&hub, "upgrade", &["--set=mode=active"]);
    assert!(
        notes.contains("A fence keeps") && !notes.contains("WARNING"),
        "{notes}"
    );
    case.expect(IN_PROGRESS);
    eventually(|| shadow.metric("workgen_shadow_findings"), 0.0);
}
