//! KubeFleet deletes old snapshots while bindings still name them.

use crate::{for_both_kinds, support::*};

for_both_kinds!(
    pruning_part_by_part_changes_nothing,
    works_of_old_releases_still_count,
    a_label_that_a_running_binding_loses_is_a_mismatch,
    other_stamps_vouch_for_nothing
);

fn pruning_part_by_part_changes_nothing(case: Case) {
    let snapshots = case.place_available(&parts(&["a", "b"]));
    case.new_writes();
    for snapshot in snapshots.iter().rev() {
        case.hub.delete(&path_of(snapshot)).unwrap();
        case.expect_no_writes();
    }
    case.report(Report::ApplyFailed);
    case.expect(NOT_APPLIED);
}

fn prune(case: &Case) {
    let snapshots = case.place_available(&parts(&["a"]));
    case.hub.delete(&path_of(&snapshots[0])).unwrap();
    case.rig().settle();
}

fn works_of_old_releases_still_count(case: Case) {
    prune(&case);
    case.new_writes();
    case.hub
        .patch(
            &case.work_path("work"),
            &json!({"metadata": {"annotations": null}}),
        )
        .unwrap();
    case.expect_no_writes();
    assert_eq!(case.reasons(), AVAILABLE);
}

fn other_stamps_vouch_for_nothing(case: Case) {
    prune(&case);
    case.roll(json!({"clusterResourceOverrideSnapshots": ["absent"]}));
    case.expect(OVERRIDE_FAILED);
    assert_eq!(case.values(), ["a"]);
}

#[test]
fn a_snapshot_that_the_watch_has_not_shown_is_not_missing() {
    let rig = Rig::start(&[]);
    let _late = rig
        .proxy
        .add(Rule::new("WATCH", &["snapshots"], Fault::Hold));
    let case = rig.case(Scope::Namespaced);
    case.place(&parts(&["a", "b"]));
    assert_eq!(
        case.new_writes(),
        [
            "update binding",
            "create work",
            "create work",
            "update status"
        ]
    );
}

#[test]
fn a_pruned_revision_that_loses_a_work_fails_for_good() {
    let mut rig = Rig::start(&[]);
    let case = rig.case(Scope::Cluster);
    case.place_available(&parts(&["a", "b"]))
        .iter()
        .for_each(|snapshot| rig.delete(&path_of(snapshot)).unwrap());
    rig.settle();
    rig.delete(&case.work_path("0")).unwrap();
    case.expect_message(OVERRIDE_FAILED, "has gone");
    let name = case.name;
    rig.restart(&[]);
    rig.settle();
    let case = Case::named(&rig, Scope::Cluster, &name);
    assert_eq!(case.reasons(), OVERRIDE_FAILED);
    case.switch("ServerSideApply");
    case.expect_message(OVERRIDE_FAILED, "has gone");
    case.roll_out(1, &parts(&["a", "b"]));
    case.expect(IN_PROGRESS);
}

fn a_label_that_a_running_binding_loses_is_a_mismatch(case: Case) {
    let patch =
        json!([{"op": "add", "path": "/data/k", "value": "${MEMBER-CLUSTER-LABEL-KEY-env}"}]);
    case.place_overridden(
        &config_map_override(&case.name, "c0", patch),
        &parts(&["a"]),
    );
    case.new_writes();
    case.relabel(Value::Null);
    eventually(|| case.events(), ["Warning WorkMismatch"]);
    case.expect_no_writes();
    case.roll_out(1, &parts(&["b"]));
    case.expect_message(OVERRIDE_FAILED, "no label \"env\"");
}
