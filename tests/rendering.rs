//! The Works that come of a revision.

use crate::{for_both_kinds, support::*};

for_both_kinds!(
    works_have_kubefleets_names_labels_and_stamps,
    a_malformed_snapshot_is_named,
    a_bad_envelope_changes_nothing,
    an_envelope_keeps_its_work_whatever_the_name,
    what_the_server_respells_is_no_difference,
);

fn works_have_kubefleets_names_labels_and_stamps(case: Case) {
    let entries = [config_map("a", "1"), config_map("b", "2")];
    case.place(&[
        vec![envelope("quotas", &entries)],
        vec![config_map("c", "3")],
    ]);

    let envelope_work = "work-envelope-18363eb6b1cb0964";
    let names: Vec<_> = case
        .works()
        .iter()
        .map(|work| work["metadata"]["name"].clone())
        .collect();
    assert_eq!(
        names,
        ["0", "work", envelope_work].map(|suffix| case.work_name(suffix))
    );
    assert_eq!(case.work("work")["spec"], json!({"workload": {}}));
    assert_eq!(
        case.values(),
        ["3", "2", "1"],
        "an envelope's entries are in descending order"
    );

    let metadata = &case.work(envelope_work)["metadata"];
    let mut labels = json!({
        "kubernetes-fleet.io/parent-resource-binding": case.name,
        "kubernetes-fleet.io/parent-CRP": case.name,
        "kubernetes-fleet.io/parent-resource-snapshot-index": "0",
        "kubernetes-fleet.io/envelope-work": "ResourceEnvelope",
        "kubernetes-fleet.io/envelope-name": "quotas",
        "kubernetes-fleet.io/envelope-namespace": "app",
    });
    if !case.namespace.is_empty() {
        labels["kubernetes-fleet.io/parent-placement-namespace"] = "app".into();
    }
    let none = "74234e98afe7498fb5daf1f36ac2d78acc339464f950703b8c019892f982b90b";
    let annotations = json!({
        "kubernetes-fleet.io/parent-resource-snapshot-name": format!("{}-0-snapshot", case.name),
        "kubernetes-fleet.io/parent-cluster-resource-override-snapshot-hash": none,
        "kubernetes-fleet.io/parent-resource-override-snapshot-hash": none,
    });
    assert_eq!(
        (
            &metadata["labels"],
            &metadata["annotations"],
            &metadata["ownerReferences"]
        ),
        (&labels, &annotations, &Value::Null)
    );
}

fn a_malformed_snapshot_is_named(case: Case) {
    let mut master = case.revision(0, &parts(&["a"])).remove(0);
    master["metadata"]["annotations"][keys::PART_COUNT] = "many".into();
    case.hub.create(&master).unwrap();
    case.bind(json!({}));
    case.expect_message(OVERRIDE_FAILED, keys::PART_COUNT);
    case.hub
        .patch(
            &path_of(&master),
            &json!({"metadata": {"annotations": {keys::PART_COUNT: "+01"}}}),
        )
        .unwrap();
    case.expect(IN_PROGRESS);
}

fn a_bad_envelope_changes_nothing(case: Case) {
    case.place_available(&parts(&["a", "b"]));
    case.new_writes();
    case.roll_out(
        1,
        &[vec![
            config_map("c0", "new"),
            envelope("wrap", &[namespace("elsewhere")]),
        ]],
    );
    case.expect_message(SYNC_FAILED, "ResourceEnvelope app/wrap, key \"k0\"");
    assert_eq!(case.new_writes(), ["update status"]);
}

fn an_envelope_keeps_its_work_whatever_the_name(case: Case) {
    case.place(&[vec![envelope("quotas", &[config_map("a", "1")])]]);
    case.roll_out(
        1,
        &[vec![], vec![envelope("quotas", &[config_map("a", "2")])]],
    );
    case.expect(IN_PROGRESS);
    let kept = case.work("work-envelope-18363eb6b1cb0964");
    assert_eq!(
        (
            case.works().len(),
            &kept["metadata"]["generation"],
            case.values()
        ),
        (3, &json!(2), vec!["2".into()])
    );
}

/// `audit` has no memory of our write, so it compares our rendering with what the server really stored.
fn what_the_server_respells_is_no_difference(case: Case) {
    let odd = json!({
        "apiVersion": "x.io/v1", "kind": "Odd",
        "metadata": {
            "name": "odd", "namespace": "app", "uid": "", "generation": 0, "labels": {"a": null}, "annotations": {},
            "finalizers": [], "unknown": 1, "selfLink": null, "deletionGracePeriodSeconds": 0,
            "creationTimestamp": "2026-01-01T02:00:00.5+02:00",
            "ownerReferences": [{"apiVersion": "v1", "kind": "K", "name": "n", "uid": "u", "controller": false, "x": 1}],
        },
        "spec": {"numbers": [1.0, 1e3, 1e-7, 1e21, 18446744073709551615u64, 9007199254740993i64], "text": "<\u{2028}>", "nil": null},
    });
    case.publish(0, &[vec![envelope("wrap", &[odd]), config_map("c0", "a")]]);
    case.hub
        .create(&config_map_override(
            &case.name,
            "c0",
            json!([{"op": "replace", "path": "/metadata"}]),
        ))
        .unwrap();
    case.bind(json!({"resourceOverrideSnapshots": [{"name": case.name, "namespace": "app"}]}));
    case.expect("OverriddenSucceeded AllWorkSynced ApplyInProgress");
    assert_eq!(
        case.new_writes(),
        [
            "update binding",
            "create work",
            "create work",
            "update status"
        ]
    );
    // Other tests' bindings on this hub may have findings.
    let report = cli_on(case.hub, &["audit", "--diff", "-o", "json"]).json();
    assert!(
        report["bindings"].as_u64() > Some(0)
            && !report["findings"].to_string().contains(&case.name),
        "{report}"
    );
}
