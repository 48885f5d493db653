//! KubeFleet deletes old snapshots while bindings still name them.

use crate::{for_both_kinds, support::*};

for_both_kinds!(
    pruning_part_by_part_changes_nothing,
    works_of_old_releases_still_count,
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
    case.hub.patch(&case.work_path("work"), &json!({"metadata": {"annotations": null}})).unwrap();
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
    let _late = rig.proxy.add(Rule::new("WATCH", &["snapshots"], Fault::Hold));
    let case = rig.case(Scope::Namespaced);
    case.place(&parts(&["a", "b"]));
    assert_eq!(case.requests().iter().filter(|request| request.brief() == "update status").count(), 1);
}
