//! The watch of an input lags behind that of the bindings.

use crate::support::*;

fn reads(rig: &Rig, text: &str) -> usize {
    rig.requests(text)
        .unwrap()
        .iter()
        .filter(|request| ["get", "list"].contains(&&*request.verb))
        .count()
}

fn on_env(mut snapshot: Value, env: &str) -> Value {
    let terms = json!([{"labelSelector": {"matchLabels": {"env": env}}}]);
    snapshot["spec"]["overrideSpec"]["policy"]["overrideRules"][0]["clusterSelector"]["clusterSelectorTerms"] =
        terms;
    snapshot
}

#[test]
fn a_delete_rule_never_meets_old_labels() {
    let rig = Rig::start(&[]);
    let case = rig.case(Scope::Cluster);
    case.place_available(&parts(&["a"]));
    let _held = rig
        .proxy
        .add(Rule::new("WATCH", &["memberclusters"], Fault::Hold));
    case.relabel("staging".into());
    let mut delete = on_env(
        config_map_override("not-on-prod", "c0", Value::Null),
        "prod",
    );
    delete["spec"]["overrideSpec"]["policy"]["overrideRules"][0]["overrideType"] = "Delete".into();
    rig.create(&delete).unwrap();
    case.roll(listing(&delete));
    case.expect("OverriddenSucceeded AllWorkSynced AllWorkHaveBeenApplied AllWorkAreAvailable");
    assert_eq!(
        (case.values(), &case.work("work")["metadata"]["generation"]),
        (vec!["a".into()], &json!(1))
    );
}

#[test]
fn a_placement_recreated_under_its_name_ships_its_own_manifests() {
    let rig = Rig::start(&[]);
    let case = rig.case(Scope::Namespaced);
    let set = |value: &str| {
        config_map_override(
            "same-name",
            "c1",
            json!([{"op": "add", "path": "/data/k", "value": value}]),
        )
    };
    case.place_overridden(&set("old override"), &parts(&["old", "", "old part"]));
    rig.settle();
    let _held = rig
        .proxy
        .add(Rule::new("WATCH", &["snapshots"], Fault::Hold));
    rig.delete(&case.path()).unwrap();
    eventually(|| case.is_gone(), true);
    for object in case.revision(0, &parts(&[""; 3])).iter().chain([&set("")]) {
        rig.delete(&path_of(object)).unwrap();
    }
    case.place_overridden(&set("new override"), &parts(&["new", "", "new part"]));
    assert_eq!(case.values(), ["new override", "new part", "new"]);
    assert!(
        case.works()
            .iter()
            .all(|work| work["metadata"]["generation"] == 1)
    );
}

#[test]
fn a_paced_rollout_reads_each_kind_of_input_once() {
    let rig = Rig::start(&[]);
    let case = rig.case(Scope::Cluster);
    let listed = ["a", "b", "c", "d"].map(|name| {
        let patch = json!([{"op": "add", "path": format!("/data/{name}"), "value": name}]);
        let mut snapshot = on_env(
            config_map_override(&format!("{name}-0"), "c0", patch),
            "prod",
        );
        snapshot["metadata"]["labels"][keys::PARENT_OVERRIDE] = name.into();
        rig.create(&snapshot).unwrap();
        listing(&snapshot)["resourceOverrideSnapshots"][0].take()
    });
    case.publish(0, &parts(&["a"]));
    case.bind(json!({"resourceOverrideSnapshots": listed}));
    case.expect(OVERRIDDEN_IN_PROGRESS);
    let _held = rig
        .proxy
        .add(Rule::new("WATCH", &["overridesnapshots"], Fault::Hold));
    let reads =
        || ["get", "list"].map(|verb| rig.generator.requests(verb, "ResourceOverrideSnapshot"));
    let [gets, lists] = reads();
    case.roll_out(1, &parts(&["b"]));
    case.expect(OVERRIDDEN_IN_PROGRESS);
    assert_eq!(
        (reads(), case.values()),
        ([gets, lists + 1.0], vec!["b".into()])
    );
}

#[test]
fn bindings_share_their_reads_and_pruning_costs_none() {
    const BINDINGS: usize = 50;
    let rig = Rig::start(&["--snapshot-cache-bytes=100000"]);
    let patch = on_env(
        config_map_override(
            "wide-0",
            "c0",
            json!([{"op": "add", "path": "/data/x", "value": "y"}]),
        ),
        "prod",
    );
    let snapshots = [
        revision("", "wide", 0, &parts(&["a"])),
        revision("", "wide", 1, &parts(&["b"])),
        vec![patch.clone()],
    ]
    .concat();
    snapshots
        .iter()
        .for_each(|snapshot| drop(rig.create(snapshot).unwrap()));
    let cases: Vec<_> = (0..BINDINGS).map(|_| rig.case(Scope::Cluster)).collect();
    let roll_all = |index| {
        cases.iter().for_each(|case| {
            case.roll(json!({"resourceSnapshotName": master_name("wide", index)}))
        });
        cases
            .iter()
            .for_each(|case| drop(case.expect(OVERRIDDEN_IN_PROGRESS)));
    };
    for case in &cases {
        let mut binding = binding("", &case.name, "wide", &case.name);
        binding["spec"]["resourceOverrideSnapshots"] =
            listing(&patch)["resourceOverrideSnapshots"].take();
        rig.create(&binding).unwrap();
    }
    roll_all(0);
    let (before, started) = (
        (reads(&rig, "memberclusters"), reads(&rig, "snapshots/wide")),
        std::time::Instant::now(),
    );
    roll_all(1);
    let rounds = 2 + started.elapsed().as_millis() as usize / 250;
    assert!(reads(&rig, "memberclusters") - before.0 <= BINDINGS);
    assert!(
        reads(&rig, "snapshots/wide") - before.1 <= 2 * rounds,
        "each snapshot is read once in 250 ms at most"
    );

    rig.settle();
    let (before, passes) = (reads(&rig, "snapshots/wide"), || {
        rig.generator.metric("workgen_passes_total")
    });
    let idle = passes();
    rig.patch(
        &path_of(&snapshots[1]),
        &json!({"metadata": {"labels": {keys::IS_LATEST: "false"}}}),
    )
    .unwrap();
    rig.settle();
    assert!(
        passes() - idle < BINDINGS as f64,
        "is-latest-snapshot concerns no binding"
    );
    rig.delete(&path_of(&patch)).unwrap();
    eventually(|| passes() - idle > BINDINGS as f64, true);
    rig.settle();
    assert_eq!(
        (reads(&rig, "snapshots/wide"), cases[0].reasons()),
        (before, OVERRIDDEN_IN_PROGRESS.into())
    );
}
