use crate::{for_both_kinds, support::*};

for_both_kinds!(
    works_go_before_the_finalizer,
    an_offline_member_blocks_nothing,
    without_our_finalizer_the_works_stay,
    a_binding_that_proves_gone_takes_its_new_works_along,
);

fn works_go_before_the_finalizer(case: Case) {
    let snapshots = case.place(&parts(&["a", "b"]));
    // Neither the cluster, the snapshots nor the gate is needed.
    case.hub
        .patch(
            &case.path(),
            &json!({"spec": {"resourceSnapshotName": "gated"}}),
        )
        .unwrap();
    snapshots
        .iter()
        .for_each(|snapshot| case.hub.delete(&path_of(snapshot)).unwrap());
    case.hub
        .delete(&object_path(Kind::MemberCluster, "", &case.name))
        .unwrap();
    case.new_writes();
    case.hub.delete(&case.path()).unwrap();
    eventually(|| case.is_gone(), true);
    assert_eq!(
        case.new_writes(),
        ["delete work", "delete work", "update binding"]
    );
    assert!(case.works().is_empty());
}

fn an_offline_member_blocks_nothing(case: Case) {
    case.place(&parts(&["a"]));
    case.pin(&case.work_path("work"), true);
    case.hub.delete(&case.path()).unwrap();
    eventually(|| case.is_gone(), true);
    assert!(case.work("work")["metadata"]["deletionTimestamp"].is_string());
}

fn without_our_finalizer_the_works_stay(case: Case) {
    case.place(&parts(&["a"]));
    let handed_off =
        json!({"metadata": {"finalizers": ["example.com/other"]}, "spec": {"state": "Scheduled"}});
    case.hub.patch(&case.path(), &handed_off).unwrap();
    case.new_writes();
    case.hub.delete(&case.path()).unwrap();
    case.expect_no_writes();
    case.pin(&case.path(), false);
    case.expect_no_writes();
    assert!(case.is_gone() && case.values() == ["a"]);
}

fn a_binding_that_proves_gone_takes_its_new_works_along(case: Case) {
    let held = case.fault("PUT", "/status", Fault::Hold, 1);
    case.publish(0, &parts(&["a"]));
    case.bind(json!({}));
    held.wait_for_hits(1).unwrap();
    assert_eq!(case.values(), ["a"]);
    // The same end as a delete that raced with the finalizer.
    case.pin(&case.path(), false);
    case.hub.delete(&case.path()).unwrap();
    drop(held);
    eventually(|| case.works().len(), 0);
}
