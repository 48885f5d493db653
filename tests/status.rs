//! What the member reports, summarized.

use crate::{for_both_kinds, support::*};

for_both_kinds!(
    applying_has_a_row_for_each_state,
    reporting_diffs_has_a_row_for_each_state,
    a_stale_report_counts_for_nothing,
    stamps_alone_start_no_progress,
    transition_times_restart_with_each_generation,
    long_lists_are_sorted_and_cut,
);

fn lists(binding: &Value) -> [usize; 3] {
    ["failedPlacements", "diffedPlacements", "driftedPlacements"]
        .map(|list| binding["status"][list].as_array().map_or(0, Vec::len))
}

fn applying_has_a_row_for_each_state(case: Case) {
    const NOT_AVAILABLE: &str =
        "NoOverrideSpecified AllWorkSynced AllWorkHaveBeenApplied NotAllWorkAreAvailable";
    case.place(&parts(&["a", "b"]));
    let step = |suffix: &str, report, reasons: &str, message: &str, expected_lists| {
        case.hub.report(&case.work(suffix), report).unwrap();
        case.expect_message(reasons, message);
        eventually(|| lists(&case.binding()), expected_lists);
    };
    let waiting_for =
        |type_, suffix| format!("to report {type_} on Work {}", case.work_name(suffix));
    step(
        "0",
        Report::ApplyFailed,
        NOT_APPLIED,
        &waiting_for("Applied", "work"),
        [0, 0, 0],
    );
    step(
        "work",
        Report::Drifted,
        NOT_APPLIED,
        &format!("Work {} failed", case.work_name("0")),
        [1, 1, 2],
    );
    step(
        "0",
        Report::Applied,
        NOT_AVAILABLE,
        &waiting_for("Available", "0"),
        [0, 0, 1],
    );
    step(
        "0",
        Report::NotAvailable,
        NOT_AVAILABLE,
        "failed",
        [1, 0, 1],
    );
    let untrackable = "NoOverrideSpecified AllWorkSynced AllWorkHaveBeenApplied NotAllWorkAreAvailabilityTrackable";
    step(
        "0",
        Report::Untrackable,
        untrackable,
        &case.work_name("0"),
        [0, 0, 1],
    );
    step("0", Report::Available, AVAILABLE, "", [0, 0, 1]);
    assert_eq!(
        case.binding()["status"]["driftedPlacements"],
        json!([{
            "version": "v1", "kind": "ConfigMap", "namespace": "app", "name": "c0",
            "observationTime": EPOCH, "firstDriftedObservedTime": EPOCH, "targetClusterObservedGeneration": 0,
            "observedDrifts": [{"path": "/metadata/labels/owner", "valueInMember": "someone-else"}],
        }])
    );
}

fn reporting_diffs_has_a_row_for_each_state(case: Case) {
    const NOT_REPORTED: &str = "NoOverrideSpecified AllWorkSynced NotAllWorkHaveDiffReported";
    case.publish(0, &[vec![envelope("wrap", &[config_map("a", "1")])]]);
    case.bind(json!({"applyStrategy": {"type": "ReportDiff"}}));
    case.expect(DIFF_IN_PROGRESS);
    let works = case.works();
    case.hub.report(&works[1], Report::Diffed).unwrap();
    case.expect_message(NOT_REPORTED, "Waiting");
    case.hub.report(&works[0], Report::DiffFailed).unwrap();
    case.expect_message(NOT_REPORTED, "failed");
    assert_eq!(lists(&case.binding()), [0, 0, 0]);
    case.hub.report(&works[0], Report::Equal).unwrap();
    let diffed = &case.expect(DIFF_REPORTED)["status"]["diffedPlacements"];
    assert_eq!(
        diffed[0]["envelope"],
        json!({"type": "ResourceEnvelope", "namespace": "app", "name": "wrap"})
    );
}

fn a_stale_report_counts_for_nothing(case: Case) {
    case.place_available(&parts(&["a"]));
    let stale = Report::Available.status(&case.work("work"));
    case.roll_out(1, &parts(&["b"]));
    case.expect(IN_PROGRESS);
    case.new_writes();
    case.hub
        .update(&(case.work_path("work") + "/status"), |work| {
            work["status"]["conditions"] = stale["conditions"].clone()
        })
        .unwrap();
    case.expect_no_writes();
}

fn stamps_alone_start_no_progress(case: Case) {
    case.place_available(&parts(&["a", "b"]));
    case.new_writes();
    case.roll_out(1, &parts(&["a"]));
    case.expect(AVAILABLE);
    assert_eq!(
        case.new_writes(),
        ["update work", "delete work", "update status"]
    );
}

fn transition_times_restart_with_each_generation(case: Case) {
    case.place_available(&parts(&["a"]));
    let backdate = |binding: &mut Value| {
        binding["status"]["conditions"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|c| c["lastTransitionTime"] = EPOCH.into());
    };
    case.hub
        .update(&(case.path() + "/status"), backdate)
        .unwrap();
    let available_since = |binding: &Value| {
        find_condition(binding, "Available").unwrap()["lastTransitionTime"].clone()
    };
    case.report(Report::Drifted);
    eventually(|| lists(&case.binding()), [0, 0, 1]);
    assert_eq!(available_since(&case.binding()), EPOCH);
    case.roll(json!({"schedulingPolicySnapshotName": "another"}));
    assert_ne!(available_since(&case.expect(AVAILABLE)), EPOCH);
}

fn long_lists_are_sorted_and_cut(case: Case) {
    let many = |from| {
        (from..from + 60)
            .rev()
            .map(|n| config_map(&format!("c{n:03}"), "v"))
            .collect::<Vec<_>>()
    };
    case.place(&[many(0), many(60)]);
    for work in case.works() {
        let mut status = Report::ApplyFailed.status(&work);
        for entry in status["manifestConditions"].as_array_mut().unwrap() {
            entry["diffDetails"]["observedDiffs"][0]["valueInHub"] = "é".repeat(8000).into();
        }
        case.hub
            .patch(&(path_of(&work) + "/status"), &json!({"status": status}))
            .unwrap();
    }
    eventually(|| lists(&case.binding()), [100, 100, 100]);
    let status = &case.binding()["status"];
    assert_eq!(
        (
            &status["failedPlacements"][0]["name"],
            &status["failedPlacements"][99]["name"]
        ),
        (&json!("c000"), &json!("c099"))
    );
    assert!(status.to_string().len() < 1 << 20);
    assert!(
        status["diffedPlacements"][0]["observedDiffs"][0]["valueInHub"]
            .as_str()
            .unwrap()
            .ends_with("(truncated)")
    );
    case.hub.delete(&case.path()).unwrap();
}
