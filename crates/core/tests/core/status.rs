//! From the member's reports on two Works to the binding's last condition.

use jiff::Timestamp;

use crate::fleet::*;

#[test]
fn each_pair_of_reports_has_its_summary() {
    const READY: &str = "Applied=True Available=True";
    for (strategy, reports, reason, failed) in [
        (
            "ClientSideApply",
            ["", READY],
            "NotAllWorkHaveBeenApplied",
            0,
        ),
        (
            "ClientSideApply",
            ["Applied=Unknown", "Applied=False"],
            "NotAllWorkHaveBeenApplied",
            0,
        ),
        (
            "ClientSideApply",
            ["Applied=False", READY],
            "NotAllWorkHaveBeenApplied",
            1,
        ),
        (
            "ClientSideApply",
            ["Applied=True", READY],
            "NotAllWorkAreAvailable",
            0,
        ),
        (
            "ClientSideApply",
            ["Applied=True Available=False", READY],
            "NotAllWorkAreAvailable",
            1,
        ),
        ("ClientSideApply", [READY, READY], "AllWorkAreAvailable", 0),
        (
            "ClientSideApply",
            ["DiffReported=True"; 2],
            "NotAllWorkHaveBeenApplied",
            0,
        ),
        (
            "ReportDiff",
            [READY, READY],
            "NotAllWorkHaveDiffReported",
            0,
        ),
        (
            "ReportDiff",
            ["DiffReported=False", "DiffReported=True"],
            "NotAllWorkHaveDiffReported",
            0,
        ),
        (
            "ReportDiff",
            ["DiffReported=True"; 2],
            "AllWorkHaveDiffReported",
            0,
        ),
    ] {
        let mut fleet = Fleet::served();
        fleet.change_spec("applyStrategy", json!({"type": strategy}));
        fleet.serve();
        ["p-0", "p-work"]
            .iter()
            .zip(reports)
            .for_each(|(work, report)| fleet.report(work, report));
        let status = summarize(
            &fleet.binding(),
            &Outcome::InLine,
            &fleet.works(),
            &[],
            Timestamp::UNIX_EPOCH,
        );
        assert_eq!(
            (
                &*status.conditions.last().unwrap().reason,
                status.failed_placements.len()
            ),
            (reason, failed),
            "{reports:?}"
        );
    }
}

#[test]
fn only_works_in_line_get_the_members_conditions() {
    let fleet = Fleet::served();
    for (outcome, expected) in [
        (
            Outcome::Failed(FailureKind::Missing.because("")),
            "OverriddenFailed",
        ),
        (
            Outcome::Failed(FailureKind::Refused.because("")),
            "NoOverrideSpecified SyncWorkFailed",
        ),
        (
            Outcome::Waiting(String::new()),
            "NoOverrideSpecified WorkNotSynchronizedYet",
        ),
        (
            Outcome::InLine,
            "NoOverrideSpecified AllWorkSynced ApplyInProgress",
        ),
    ] {
        let status = summarize(
            &fleet.binding(),
            &outcome,
            &fleet.works(),
            &[fleet.works()[0].key.clone()],
            Timestamp::UNIX_EPOCH,
        );
        assert_eq!(
            status.conditions[1..]
                .iter()
                .map(|condition| &*condition.reason)
                .collect::<Vec<_>>()
                .join(" "),
            expected
        );
    }
}
