//! From a change of a served binding to the writes that follow.

use workgen_api::keys;

use crate::fleet::*;

fn brief(plan: &Plan) -> String {
    let writes = plan
        .writes
        .iter()
        .map(|write| format!("{:?} {}", write.cause, write.key.name()));
    let deletes = plan
        .deletes
        .iter()
        .map(|work| format!("delete {}", work.name()));
    let notices = plan
        .notices
        .iter()
        .map(|notice| format!("{:?}", notice.kind));
    let outcome = match &plan.outcome {
        None => "unknown".into(),
        Some(Outcome::InLine) => "in line".into(),
        Some(Outcome::Waiting(_)) => "waiting".into(),
        Some(Outcome::Failed(failure)) => format!("failed {:?}", failure.kind),
    };
    writes
        .chain(deletes)
        .chain(notices)
        .chain([outcome])
        .collect::<Vec<_>>()
        .join(", ")
}

fn edit(fleet: &mut Fleet) {
    fleet.work_mut("p-work")["spec"]["workload"]["manifests"][0]["data"]["k"] = "edited".into();
}

fn shrink(fleet: &mut Fleet) {
    fleet.roll_out(vec![vec![config_map("a", "2")]]);
}

fn grow(fleet: &mut Fleet) {
    fleet.roll_out(vec![
        vec![config_map("a", "2")],
        vec![config_map("b", "1")],
        vec![],
    ]);
}

fn prune(fleet: &mut Fleet) {
    fleet.parts.clear();
}

fn switch(fleet: &mut Fleet) {
    fleet.change_spec("applyStrategy", json!({"type": "ServerSideApply"}));
}

fn repair(fleet: &mut Fleet) {
    fleet.policy.on_mismatch = OnMismatch::Repair;
}

fn terminate(fleet: &mut Fleet) {
    fleet.work_mut("p-0")["metadata"]["deletionTimestamp"] = "t".into();
}

fn disown(fleet: &mut Fleet) {
    fleet.work_mut("p-0")["metadata"]["labels"][keys::OWNER_NAME] = "other".into();
}

fn break_status(fleet: &mut Fleet) {
    fleet.work_mut("p-0")["status"] = json!({"conditions": 1});
}

fn lose_label(fleet: &mut Fleet) {
    let patch =
        json!({"op": "add", "path": "/data/k", "value": "${MEMBER-CLUSTER-LABEL-KEY-zone}"});
    fleet.rules = json!([{"clusterSelector": {}, "jsonPatchOverrides": [patch]}]);
}

fn lower_limit(fleet: &mut Fleet) {
    fleet.policy.max_work_bytes = 100;
}

fn compare(fleet: &mut Fleet) {
    fleet.change_spec("applyStrategy", json!({"type": "ReportDiff"}));
    fleet.serve();
    report_diff(fleet);
}

fn report_diff(fleet: &mut Fleet) {
    fleet.report("p-work", "DiffReported=True");
}

fn replace_object(fleet: &mut Fleet) {
    fleet.roll_out(vec![vec![config_map("other", "1")]]);
}

fn serve(fleet: &mut Fleet) {
    fleet.serve();
}

#[test]
fn each_change_has_its_plan() {
    type Change = fn(&mut Fleet);
    let table: &[(&[Change], &str)] = &[
        (&[], "in line"),
        (&[grow], "Labels p-0, Missing p-1, Outdated p-work, in line"),
        (&[shrink], "Outdated p-work, delete p-0, in line"),
        (&[switch], "Strategy p-0, Strategy p-work, in line"),
        (&[switch, shrink], "Outdated p-work, delete p-0, in line"),
        (&[edit], "WorkMismatch, in line"),
        (&[edit, repair], "Repair p-work, in line"),
        (&[prune], "in line"),
        (&[prune, switch], "Strategy p-0, Strategy p-work, in line"),
        (&[prune, terminate], "failed Lost"),
        (
            &[shrink, prune, switch],
            "Strategy p-0, Strategy p-work, failed Missing",
        ),
        (&[lose_label], "WorkMismatch, in line"),
        (&[lose_label, repair], "failed Override"),
        (&[lose_label, shrink], "failed Override"),
        (&[terminate, grow], "Missing p-1, waiting"),
        (&[disown, grow], "failed Check"),
        (&[break_status, shrink], "Undecodable, unknown"),
        (&[lower_limit], "in line"),
        (&[lower_limit, shrink], "failed Check"),
        (
            &[compare, switch, shrink],
            "Outdated p-work, delete p-0, in line",
        ),
        (
            &[compare, switch, replace_object],
            "Outdated p-work, waiting",
        ),
        (&[compare, switch, replace_object, serve], "waiting"),
        (
            &[compare, switch, replace_object, serve, report_diff],
            "Strategy p-work, delete p-0, in line",
        ),
        (&[compare, replace_object, serve, prune, switch], "waiting"),
    ];
    for (row, (changes, expected)) in table.iter().enumerate() {
        let mut fleet = Fleet::served();
        changes.iter().for_each(|change| change(&mut fleet));
        assert_eq!(brief(&fleet.plan()), *expected, "row {row}");
    }
}
