//! The apply strategy always gets through.

use crate::{for_both_kinds, support::*};

for_both_kinds!(
    switches_with_the_snapshot_present,
    switches_with_the_snapshot_pruned,
    strategy_and_manifests_share_one_write,
    leaving_report_diff_without_an_object_takes_two_steps,
    it_gets_through_when_rendering_fails,
    it_is_spelled_as_go_spells_it,
);

fn switch_every_way(case: &Case) {
    for (type_, during, after, report) in [
        ("ServerSideApply", IN_PROGRESS, AVAILABLE, Report::Available),
        (
            "ReportDiff",
            DIFF_IN_PROGRESS,
            DIFF_REPORTED,
            Report::Diffed,
        ),
        ("ClientSideApply", IN_PROGRESS, AVAILABLE, Report::Available),
    ] {
        case.new_writes();
        case.switch(type_);
        assert_eq!(
            case.expect(during)["status"]["diffedPlacements"],
            Value::Null
        );
        assert_eq!(
            case.new_writes(),
            ["update work", "update work", "update status"]
        );
        assert_eq!(
            (case.strategies(), case.values()),
            (vec![type_.into(); 2], vec!["b".into(), "a".into()])
        );
        case.report(report);
        case.expect(after);
    }
}

fn switches_with_the_snapshot_present(case: Case) {
    case.place_available(&parts(&["a", "b"]));
    switch_every_way(&case);
}

fn switches_with_the_snapshot_pruned(case: Case) {
    case.place_available(&parts(&["a", "b"]))
        .iter()
        .for_each(|snapshot| case.hub.delete(&path_of(snapshot)).unwrap());
    switch_every_way(&case);
}

fn strategy_and_manifests_share_one_write(case: Case) {
    case.publish(0, &parts(&["a", "unwanted"]));
    case.bind(json!({"applyStrategy": {"type": "ReportDiff"}}));
    case.expect(DIFF_IN_PROGRESS);
    case.publish(1, &parts(&["b"]));
    case.new_writes();
    case.roll(
        json!({"resourceSnapshotName": master_name(&case.name, 1), "applyStrategy": {"type": "ClientSideApply"}}),
    );
    case.expect(IN_PROGRESS);
    assert_eq!(
        case.new_writes(),
        ["update work", "delete work", "update status"]
    );
}

fn it_gets_through_when_rendering_fails(case: Case) {
    case.place_available(&parts(&["a", "b"]));
    case.roll(json!({"resourceSnapshotName": "absent", "applyStrategy": {"type": "ReportDiff"}}));
    case.expect(OVERRIDE_FAILED);
    assert_eq!(case.strategies(), ["ReportDiff"; 2]);
    assert_eq!(case.values(), ["b", "a"]);
    assert_eq!(
        case.work("work")["metadata"]["annotations"][keys::STAMP_SNAPSHOT],
        master_name(&case.name, 0)
    );
}

fn it_is_spelled_as_go_spells_it(case: Case) {
    case.publish(0, &parts(&["a"]));
    case.bind(json!({"applyStrategy": {"allowCoOwnership": false, "serverSideApplyConfig": {}}}));
    case.expect(IN_PROGRESS);
    let mut expected = strategy("ClientSideApply");
    expected["serverSideApplyConfig"] = json!({"force": false});
    assert_eq!(case.work("work")["spec"]["applyStrategy"], expected);
    case.roll(json!({"applyStrategy": null}));
    eventually(|| case.strategies(), ["none"]);
}

fn leaving_report_diff_without_an_object_takes_two_steps(case: Case) {
    case.publish(
        0,
        &[
            vec![config_map("kept", "a"), config_map("dropped", "b")],
            vec![],
        ],
    );
    case.bind(json!({"applyStrategy": {"type": "ReportDiff"}}));
    case.expect(DIFF_IN_PROGRESS);
    case.report(Report::Equal);
    case.expect(DIFF_REPORTED);
    case.publish(1, &[vec![config_map("kept", "c")]]);
    case.new_writes();
    case.roll(
        json!({"resourceSnapshotName": master_name(&case.name, 1), "applyStrategy": {"type": "ClientSideApply"}}),
    );
    case.expect_message(WAITING, "leaves ReportDiff");
    assert_eq!(case.new_writes(), ["update work", "update status"]);
    assert_eq!(
        (case.strategies(), case.values()),
        (vec!["ReportDiff".into(); 2], vec!["c".into()])
    );
    case.report(Report::Equal);
    case.expect(IN_PROGRESS);
    assert_eq!(
        case.new_writes(),
        ["update work", "delete work", "update status"]
    );
    assert_eq!(case.strategies(), ["ClientSideApply"]);
}
