//! Revisions that are dear to render. What they cost in time and memory is the benchmark's matter.

use crate::support::*;

fn config_maps(part: usize, count: usize, bytes: usize) -> Vec<Value> {
    (0..count)
        .map(|n| config_map(&format!("c{part}-{n}"), &"x".repeat(bytes)))
        .collect()
}

/// Binds the placement `heavy` to new clusters, under an override of all its manifests.
fn bind_heavy<'a>(
    hub: &'a Hub,
    parts: &[Vec<Value>],
    patches: Value,
    clusters: usize,
) -> Vec<Case<'a>> {
    for object in revision("", "heavy", 0, parts)
        .into_iter()
        .chain([namespace_override("all", patches)])
    {
        hub.create(&object).unwrap();
    }
    let bind = |_| {
        let case = Case::on(hub, Scope::Cluster);
        let mut binding = binding("", &case.name, "heavy", &case.name);
        binding["spec"]["clusterResourceOverrideSnapshots"] = json!(["all"]);
        hub.create(&binding).unwrap();
        hub.open_gate(&case.path()).unwrap();
        case
    };
    (0..clusters).map(bind).collect()
}

fn set_cluster() -> Value {
    json!({"op": "add", "path": "/data/cluster", "value": "${MEMBER-CLUSTER-NAME}"})
}

#[test]
fn the_lease_the_probes_and_a_new_binding_do_not_wait_for_a_sweep() {
    let hub = empty_hub();
    // Each rendering fails at its last manifest, so all the time goes into rendering and none into Works.
    let mut parts = vec![config_maps(0, 3000, 100), config_maps(1, 3000, 100)];
    parts[1][2999]["data"] = Value::Null;
    bind_heavy(&hub, &parts, json!([set_cluster()]), 140);
    let rig = Rig::on(
        hub,
        &["--leader-elect=true", "--leader-elect-retry-period=100ms"],
    );
    let backlog = || rig.generator.metric("workgen_queue_depth");
    eventually(|| backlog() > 0.0, true);
    rig.case(Scope::Cluster)
        .place(&crate::support::parts(&["a"]));
    let renewals = rig.generator.requests("update", "Lease");
    eventually(
        || rig.generator.requests("update", "Lease") > renewals,
        true,
    );
    assert_eq!(http_get(rig.generator.port, "/healthz").unwrap().0, 200);
    assert!(backlog() > 0.0, "all that came before the sweep's end");
    assert!(
        !rig.generator.process.log().contains("Lease"),
        "{}",
        rig.generator.process.log_tail()
    );
}

#[test]
fn a_large_patch_value_is_refused_before_it_is_multiplied() {
    let rig = Rig::start(&[]);
    let patches = json!([{"op": "add", "path": "/data/large", "value": "x".repeat(200_000)}]);
    let case = &bind_heavy(&rig, &[config_maps(0, 2000, 1)], patches, 1)[0];
    case.expect_message(
        "OverriddenSucceeded SyncWorkFailed",
        "at ConfigMap app/c0-15, and the limit is 1500000",
    );
}

#[test]
fn renderings_in_flight_share_a_budget() {
    let hub = empty_hub();
    let parts: Vec<_> = (0..10).map(|part| config_maps(part, 2, 395_000)).collect();
    bind_heavy(&hub, &parts, json!([set_cluster()]), 6);
    let proxy = Proxy::start(&hub).unwrap();
    let held = proxy.add(Rule::new("POST", &["/works", "heavy-"], Fault::Hold));
    let _generator = Generator::start(&hub, &proxy.kubeconfig, &[]);
    held.wait_for_hits(2).unwrap();
    Case::on(&hub, Scope::Cluster).place(&crate::support::parts(&["a"]));
    let is_waiting = |binding: &&Value| reasons(binding).ends_with("WorkNotSynchronizedYet");
    let bindings = || {
        hub.list(&collection_path(Kind::ClusterResourceBinding, ""))
            .unwrap()
    };
    eventually(|| bindings().iter().filter(is_waiting).count(), 2);
    assert_eq!(held.hits().len(), 2, "two renderings of 8 MB fit in 16 MiB");
}
