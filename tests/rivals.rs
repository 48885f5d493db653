//! Others write to a binding or a Work in the middle of our pass.

use crate::{for_both_kinds, support::*};

for_both_kinds!(
    a_rivals_condition_survives,
    a_new_generation_gets_no_stale_status,
    a_rollback_in_mid_pass_deletes_nothing
);

fn a_rivals_condition_survives(case: Case) {
    let held = case.fault("PUT", "/status", Fault::Hold, 1);
    case.publish(0, &parts(&["a"]));
    case.bind(json!({}));
    held.wait_for_hits(1).unwrap();
    let theirs = condition("RolloutStarted", "False", "RolloutNotStartedYet", &json!(1));
    case.hub
        .update(&(case.path() + "/status"), |binding| {
            set_condition(binding, theirs.clone())
        })
        .unwrap();
    drop(held);
    assert_eq!(case.expect(IN_PROGRESS)["status"]["conditions"][0], theirs);
    assert_eq!(
        case.new_writes(),
        [
            "update binding",
            "create work",
            "update status 409",
            "update status"
        ]
    );
}

fn a_new_generation_gets_no_stale_status(case: Case) {
    case.place(&parts(&["a"]));
    case.publish(1, &parts(&["b"]));
    case.new_writes();
    let held = case.fault("PUT", "/status", Fault::Hold, 1);
    case.report(Report::Available);
    held.wait_for_hits(1).unwrap();
    case.roll(json!({"resourceSnapshotName": master_name(&case.name, 1)}));
    drop(held);
    case.expect(IN_PROGRESS);
    assert_eq!(
        case.new_writes(),
        ["update status 409", "update work", "update status"]
    );
}

fn a_rollback_in_mid_pass_deletes_nothing(case: Case) {
    case.place_available(&parts(&["a", "b"]));
    let part = case.work("0");
    let held = case.fault("PUT", "/works", Fault::Hold, 1);
    case.roll_out(1, &parts(&["c"]));
    held.wait_for_hits(1).unwrap();
    case.roll(json!({"resourceSnapshotName": master_name(&case.name, 0)}));
    drop(held);
    case.expect(IN_PROGRESS);
    assert_eq!(
        (case.work("0"), case.values()),
        (part, vec!["b".into(), "a".into()])
    );
}
