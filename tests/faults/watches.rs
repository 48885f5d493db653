use crate::{support::*, unknown_fields::changed_crds};

#[test]
fn delayed_work_watch() {
    let rig = Rig::start(&[]);
    let case = rig.case(Scope::Cluster);
    case.place_available(&parts(&["a"]));
    case.new_writes();
    let delayed = rig.proxy.add(Rule::new("WATCH", &["/works"], Fault::Hold));
    case.roll_out(1, &parts(&["b", "c"]));
    case.expect(IN_PROGRESS);
    // By the watch, the Work is still at this revision, and available.
    case.roll(json!({"resourceSnapshotName": master_name(&case.name, 0)}));
    case.expect(IN_PROGRESS);
    assert_eq!(case.values(), ["a"]);

    let mut unseen = object(Kind::Work, &case.member_namespace(), "unseen", json!({}));
    unseen["metadata"]["labels"] = json!({keys::OWNER_NAME: case.name});
    rig.create(&unseen).unwrap();
    rig.delete(&case.path()).unwrap();
    eventually(|| case.is_gone(), true);
    assert!(
        case.works().is_empty(),
        "the finalizer waits for a live list"
    );
    drop(delayed);
    assert!(
        case.new_writes().iter().all(|write| !write.contains(" 4")),
        "nothing was decided on a stale entry"
    );
}

#[test]
fn gone_410_with_deletions_during_the_gap() {
    let rig = Rig::start(&[]);
    let (robbed, deleted) = (rig.case(Scope::Cluster), rig.case(Scope::Namespaced));
    robbed.place_available(&parts(&["a"]));
    deleted.place_available(&parts(&["a"]));
    let gap = rig.proxy.add(Rule::new("WATCH", &[], Fault::Expire));
    rig.delete(&robbed.work_path("work")).unwrap();
    rig.delete(&deleted.path()).unwrap();
    gap.wait_for_hits(2).unwrap();
    drop(gap);
    robbed.expect(IN_PROGRESS);
    eventually(|| deleted.is_gone(), true);
    assert_eq!((robbed.works().len(), deleted.works().len()), (1, 0));
    rig.generator.wait_for_log("listing again");
}

/// Lists of a kind that no check and no pass reads.
fn lists(generator: &Generator) -> f64 {
    generator.requests("list", "ResourceSnapshot")
}

#[test]
fn a_refused_watch_leaves_the_others_their_caches() {
    let hub = empty_hub();
    let proxy = Proxy::start(&hub).unwrap();
    let refused = proxy.add(Rule::new(
        "WATCH",
        &["/clusterresourcesnapshots"],
        Fault::Answer(503),
    ));
    let generator = Generator::start(&hub, &proxy.kubeconfig, &[]);
    refused.wait_for_hits(4).unwrap();
    Case::on(&hub, Scope::Cluster).place_available(&parts(&["a"]));
    assert_eq!(
        (lists(&generator), generator.metric("workgen_watch_up")),
        (1.0, 7.0)
    );
    generator.wait_for_log("can't watch");
}

#[test]
fn idle_connections_that_are_closed_cost_no_list() {
    let hub = empty_hub();
    let proxy = Proxy::start(&hub).unwrap();
    let closed = proxy.add(Rule::new("WATCH", &[], Fault::CutAfter(1)));
    let generator = Generator::start(&hub, &proxy.kubeconfig, &[]);
    closed.wait_for_hits(3 * Kind::GENERATORS.len()).unwrap();
    Case::on(&hub, Scope::Cluster).place_available(&parts(&["a"]));
    assert_eq!(lists(&generator), 1.0);
}

#[test]
fn a_deleted_crd_ends_the_process_and_the_next_serves_without_it() {
    let mut rig = Rig::start(&[]);
    rig.create(&config_map_override(
        "only",
        "c0",
        json!([{"op": "remove", "path": "/data"}]),
    ))
    .unwrap();
    let name = format!("resourceoverridesnapshots.{}", workgen_api::PLACEMENT_GROUP);
    rig.delete(&format!(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"
    ))
    .unwrap();
    assert_eq!(rig.generator.process.wait().unwrap().code(), Some(2));
    assert_has(
        &rig.generator.process.log(),
        &[&format!("no longer serves {name}")],
    );
    rig.restart(&[]);
    rig.settle();
}

#[test]
fn undecodable_object() {
    let loose = changed_crds(|_, schema| {
        *schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    });
    let mut rig = Rig::on(start_hub(loose), &[]);
    let cases = [(); 4].map(|()| rig.case(Scope::Cluster));
    let [binding, work, snapshot, overridden] = &cases;
    cases
        .iter()
        .for_each(|case| drop(case.place_available(&parts(&["a"]))));
    cases.iter().for_each(|case| drop(case.new_writes()));

    binding.roll(json!({"clusterResourceOverrideSnapshots": "hunter2"}));
    rig.patch(
        &(work.work_path("work") + "/status"),
        &json!({"status": {"conditions": "hunter2"}}),
    )
    .unwrap();
    eventually(|| work.events(), ["Warning Undecodable"]);
    work.roll_out(1, &parts(&["b"]));
    let mut broken = snapshot.revision(1, &parts(&["b"])).remove(0);
    broken["spec"]["selectedResources"] = "hunter2".into();
    rig.create(&broken).unwrap();
    snapshot.roll(json!({"resourceSnapshotName": broken["metadata"]["name"]}));
    rig.create(&config_map_override("broken", "c0", json!("hunter2")))
        .unwrap();
    overridden.roll(json!({"resourceOverrideSnapshots": [{"name": "broken", "namespace": "app"}]}));
    for case in &cases {
        eventually(|| case.events(), ["Warning Undecodable"]);
        case.expect_no_writes();
    }
    assert!(!rig.generator.process.log().contains("hunter2"));

    // A list takes them one by one too, so the others are still served.
    let name = work.name.clone();
    rig.restart(&[]);
    rig.settle();
    let work = Case::named(&rig, Scope::Cluster, &name);
    assert_eq!(work.values(), ["a"]);
    work.report(Report::Available);
    eventually(|| work.values(), ["b"]);
}
