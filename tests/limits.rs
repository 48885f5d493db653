//! The limits that docs/limits.md states.

use crate::support::*;

fn nested(levels: usize) -> Value {
    let mut manifest = config_map("deep", "a");
    manifest["x"] = (1..levels).fold(json!(1), |inner, _| json!([inner]));
    manifest
}

#[test]
fn nesting_is_limited_to_100_levels() {
    let case = shared().case(Scope::Cluster);
    case.place(&[vec![nested(100)]]);
    for (index, levels) in [(1, 101), (2, 500)] {
        let snapshot = case.revision(index, &[vec![nested(levels)]]).remove(0);
        let reply = shared().request(
            "POST",
            &collection_path(Kind::ClusterResourceSnapshot, ""),
            Some(&snapshot),
        );
        reply.unwrap().success().unwrap();
        case.roll(json!({"resourceSnapshotName": master_name(&case.name, index)}));
        case.expect_message(
            SYNC_FAILED,
            "ConfigMap app/deep is nested more than 100 levels deep",
        );
    }
    assert_eq!(case.work("work")["metadata"]["generation"], 1);
}

#[test]
fn a_work_above_the_size_limit_stops_the_whole_revision() {
    let case = shared().case(Scope::Cluster);
    let grow = json!([{"op": "add", "path": "/data/more", "value": "x".repeat(750_000)}]);
    shared()
        .create(&config_map_override(&case.name, "c0", grow))
        .unwrap();
    case.publish(0, &parts(&[&"x".repeat(750_000), "small"]));
    case.bind(json!({"resourceOverrideSnapshots": [{"name": case.name, "namespace": "app"}]}));
    case.expect_message("OverriddenSucceeded SyncWorkFailed", "the limit is 1500000");
    assert!(case.works().is_empty());
}

#[test]
fn a_name_too_long_for_a_label_is_refused_and_can_be_deleted() {
    let case = shared().case(Scope::Cluster);
    case.publish(0, &parts(&["a"]));
    let long = Case::named(shared(), Scope::Cluster, &"n".repeat(64));
    shared()
        .create(&binding("", &long.name, &case.name, &case.name))
        .unwrap();
    shared().open_gate(&long.path()).unwrap();
    long.expect_message(SYNC_FAILED, "up to 63");
    shared().delete(&long.path()).unwrap();
    eventually(|| long.is_gone(), true);
}

#[test]
fn a_snapshot_name_never_becomes_another_path() {
    let case = shared().case(Scope::Cluster);
    case.bind(json!({"resourceSnapshotName": format!("../works?x={}", case.name)}));
    case.expect_message(OVERRIDE_FAILED, "does not exist");
    assert!(case.requests().iter().all(Request::is_write));
}
