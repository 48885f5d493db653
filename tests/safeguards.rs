//! Where going ahead would lose something: others' Works, duplicates, mismatches and moves.

use crate::{for_both_kinds, support::*};

for_both_kinds!(
    anothers_work_is_never_touched,
    a_terminating_work_is_waited_for,
    duplicate_envelope_works_are_reported_and_kept,
    two_works_of_one_name_are_refused,
    a_mismatch_is_reported_once_and_left,
);

fn copy_of(work: &Value, name: &str) -> Value {
    let metadata = &work["metadata"];
    let mut copy = object(
        Kind::Work,
        metadata["namespace"].as_str().unwrap(),
        name,
        work["spec"].clone(),
    );
    (copy["metadata"]["labels"], copy["metadata"]["annotations"]) =
        (metadata["labels"].clone(), metadata["annotations"].clone());
    copy
}

fn anothers_work_is_never_touched(case: Case) {
    let mut foreign = object(
        Kind::Work,
        &case.member_namespace(),
        &case.work_name("work"),
        json!({}),
    );
    foreign["metadata"]["labels"] = json!({keys::OWNER_NAME: "departed"});
    case.hub.create(&foreign).unwrap();
    case.publish(0, &parts(&["a", "b"]));
    case.bind(json!({}));
    let message = case.expect_message(
        SYNC_FAILED,
        "ClusterResourceBinding departed, which is gone",
    );
    assert_eq!(
        (
            case.works().len(),
            &case.work("work")["metadata"]["generation"]
        ),
        (1, &json!(1))
    );

    let (_, advice) = message.split_once("kubectl ").unwrap();
    output_of(
        case.hub.command("kubectl").unwrap().args(advice.split(' ')),
        b"",
    )
    .expect(0);
    case.expect(IN_PROGRESS);
    assert_eq!(case.values(), ["b", "a"]);
}

fn a_terminating_work_is_waited_for(case: Case) {
    case.place_available(&parts(&["a", "b", "c", "unwanted"]));
    case.pin(&case.work_path("0"), true);
    case.hub.delete(&case.work_path("0")).unwrap();
    case.expect_message(WAITING, &case.work_name("0"));

    case.publish(1, &parts(&["A", "B", "C"]));
    case.roll(json!({"resourceSnapshotName": master_name(&case.name, 1), "applyStrategy": {"type": "ReportDiff"}}));
    case.expect(WAITING);
    assert_eq!(
        case.values(),
        ["b", "C", "unwanted", "a"],
        "the master and the deletion wait"
    );
    assert_eq!(
        case.strategies(),
        ["none", "ReportDiff", "ReportDiff", "ReportDiff"]
    );

    case.pin(&case.work_path("0"), false);
    case.expect(DIFF_IN_PROGRESS);
    assert_eq!(case.values(), ["B", "C", "A"]);
}

fn duplicate_envelope_works_are_reported_and_kept(case: Case) {
    case.place(&[vec![envelope("wrap", &[config_map("a", "1")])]]);
    let original = case.works().remove(1);
    case.hub
        .create(&copy_of(&original, "random-suffix"))
        .unwrap();
    case.expect_message(SYNC_FAILED, "random-suffix");
    eventually(
        || case.events(),
        ["Warning DuplicateEnvelopeWorks", "Warning SyncWorkFailed"],
    );
    assert_eq!(case.works().len(), 3);

    case.hub.delete(&path_of(&original)).unwrap();
    case.expect_message("NoOverrideSpecified AllWorkSynced ApplyInProgress", "");
    assert_eq!(
        case.works().len(),
        2,
        "the one with the other name is the envelope's now"
    );
}

fn two_works_of_one_name_are_refused(case: Case) {
    let mut snapshots = case.revision(0, &parts(&["a", "b", "c"]));
    snapshots[2]["metadata"]["annotations"][keys::SUBINDEX] = "00".into();
    snapshots
        .iter()
        .for_each(|snapshot| drop(case.hub.create(snapshot).unwrap()));
    case.bind(json!({}));
    case.expect_message(SYNC_FAILED, "two Works");
    case.roll_out(
        1,
        &[vec![envelope("wrap", &[])], vec![envelope("wrap", &[])]],
    );
    case.expect_message(SYNC_FAILED, "more than once");
    assert!(case.works().is_empty());
}

fn a_mismatch_is_reported_once_and_left(case: Case) {
    case.place_available(&parts(&["a"]));
    let edit =
        |work: &mut Value| work["spec"]["workload"]["manifests"][0]["data"]["k"] = "edited".into();
    let edited = case.hub.update(&case.work_path("work"), edit).unwrap();
    case.hub.create(&copy_of(&edited, "extra")).unwrap();
    case.report(Report::Available);
    case.rig().settle();
    case.expect(AVAILABLE);
    eventually(|| case.events(), ["Warning WorkMismatch"]);
    assert_eq!(
        case.values(),
        ["edited"; 2],
        "nothing is rewritten or deleted"
    );

    case.roll_out(1, &parts(&["b"]));
    case.expect(IN_PROGRESS);
    assert_eq!(case.values(), ["b"]);
}

#[test]
fn with_kubefleets_layout_a_guarded_move_needs_consent() {
    let rig = Rig::start(&["--layout=kubefleet"]);
    [Scope::Cluster, Scope::Namespaced]
        .into_iter()
        .for_each(|scope| a_guarded_move_needs_consent(rig.case(scope)));
}

fn a_guarded_move_needs_consent(case: Case) {
    let claim = |consent: &str| {
        let metadata = json!({"name": "data", "namespace": "app", "annotations": {keys::ALLOW_RECREATE: consent}});
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata})
    };
    case.place_available(&[vec![claim("no"), config_map("c", "a")]]);
    case.roll_out(
        1,
        &[vec![], vec![claim("another-work"), config_map("c", "b")]],
    );
    let message = case.expect_message(SYNC_FAILED, "PersistentVolumeClaim app/data");
    assert_has(
        &message,
        &[
            &case.work_name("work"),
            &case.work_name("0"),
            keys::ALLOW_RECREATE,
        ],
    );
    case.roll_out(2, &[vec![envelope("wrap", &[claim("no")])]]);
    case.expect_message(SYNC_FAILED, "-envelope-");
    assert_eq!(case.values(), ["a"]);

    case.roll_out(3, &[vec![claim("no")], vec![config_map("c", "unguarded")]]);
    case.expect(IN_PROGRESS);
    case.roll_out(4, &[vec![], vec![claim(&case.work_name("0"))]]);
    case.expect(IN_PROGRESS);
}
