//! Which bindings are served, and what wakes them.

use crate::{for_both_kinds, support::*};

for_both_kinds!(
    the_gate_holds_back_even_the_finalizer,
    only_bound_and_unscheduled_are_served,
    a_missing_cluster_gets_an_event_and_no_write,
    a_late_snapshot_wakes_the_binding,
    a_relabelled_cluster_wakes_the_binding,
    a_deleted_work_comes_back,
    a_new_target_leaves_no_orphan,
);

fn the_gate_holds_back_even_the_finalizer(case: Case) {
    case.publish(0, &parts(&["a"]));
    case.create(json!({}));
    let say = |status: &str, generation: i64| {
        let started = condition("RolloutStarted", status, "Reason", &generation.into());
        case.hub
            .update(&(case.path() + "/status"), |binding| {
                set_condition(binding, started.clone())
            })
            .unwrap();
    };
    for (status, generation) in [("Unknown", 1), ("True", 0), ("True", 2)] {
        say(status, generation);
        case.expect_no_writes();
    }
    say("False", 1);
    assert_eq!(
        case.expect(IN_PROGRESS)["metadata"]["finalizers"],
        json!([keys::FINALIZER])
    );
}

fn only_bound_and_unscheduled_are_served(case: Case) {
    case.publish(0, &parts(&["a"]));
    case.bind(json!({"state": "Scheduled"}));
    case.expect_no_writes();
    case.hub
        .patch(&case.path(), &json!({"spec": {"state": "Unscheduled"}}))
        .unwrap();
    case.expect(IN_PROGRESS);
    assert_eq!(case.values(), ["a"]);
}

fn a_missing_cluster_gets_an_event_and_no_write(case: Case) {
    case.place_available(&parts(&["a"]));
    case.hub
        .delete(&object_path(Kind::MemberCluster, "", &case.name))
        .unwrap();
    case.new_writes();
    case.roll_out(1, &parts(&["b"]));
    case.expect_no_writes();
    eventually(|| case.events(), ["Warning MemberClusterNotFound"]);
    assert_eq!(case.values(), ["a"]);

    case.hub.add_cluster(&case.name, json!({})).unwrap();
    case.expect(IN_PROGRESS);
    assert_eq!(case.values(), ["b"]);
}

fn a_late_snapshot_wakes_the_binding(case: Case) {
    let snapshots = case.revision(0, &parts(&["a", "b"]));
    case.bind(json!({"resourceOverrideSnapshots": [{"name": case.name, "namespace": "app"}]}));
    case.expect_message(OVERRIDE_FAILED, "-0-snapshot does not exist");
    case.hub.create(&snapshots[0]).unwrap();
    case.expect_message(OVERRIDE_FAILED, "has 2 parts");
    case.hub.create(&snapshots[1]).unwrap();
    case.expect_message(OVERRIDE_FAILED, "ResourceOverrideSnapshot");
    assert!(case.works().is_empty());

    case.hub
        .create(&config_map_override(
            &case.name,
            "c0",
            json!([{"op": "add", "path": "/data/k", "value": "z"}]),
        ))
        .unwrap();
    case.expect("OverriddenSucceeded AllWorkSynced ApplyInProgress");
    assert_eq!(case.values(), ["b", "z"]);
}

fn a_relabelled_cluster_wakes_the_binding(case: Case) {
    let patch = json!([{"op": "add", "path": "/data/k", "value": "hunter2-${MEMBER-CLUSTER-LABEL-KEY-zone}"}]);
    case.hub
        .create(&config_map_override(&case.name, "c0", patch))
        .unwrap();
    case.publish(0, &parts(&["a"]));
    case.bind(json!({"resourceOverrideSnapshots": [{"name": case.name, "namespace": "app"}]}));
    let message = case.expect_message(OVERRIDE_FAILED, "no label \"zone\"");
    assert_has(
        &message,
        &[
            &case.name,
            "rule 1",
            "operation 1",
            "/data/k",
            "ConfigMap app/c0",
        ],
    );
    assert!(
        !message.contains("hunter2") && !case.rig().generator.process.log().contains("hunter2")
    );

    case.hub
        .patch(
            &object_path(Kind::MemberCluster, "", &case.name),
            &json!({"metadata": {"labels": {"zone": "b"}}}),
        )
        .unwrap();
    eventually(|| case.values(), ["hunter2-b"]);
}

fn a_deleted_work_comes_back(case: Case) {
    case.place_available(&parts(&["a"]));
    case.hub.delete(&case.work_path("work")).unwrap();
    case.expect(IN_PROGRESS);
    assert_eq!(case.values(), ["a"]);
}

fn a_new_target_leaves_no_orphan(case: Case) {
    case.place_available(&parts(&["a"]));
    let other = case.rig().case(Scope::Cluster);
    case.roll(json!({"targetCluster": other.name}));
    case.expect(IN_PROGRESS);
    assert_eq!((case.values().len(), other.values().len()), (0, 1));
}

#[test]
fn bindings_of_one_name_and_both_kinds_keep_their_own_works() {
    let cluster_scoped = shared().case(Scope::Cluster);
    let namespaced = Case::named(shared(), Scope::Namespaced, &cluster_scoped.name);
    namespaced.place(&parts(&["namespaced"]));
    cluster_scoped.place(&parts(&["cluster-scoped"]));
    shared().delete(&cluster_scoped.path()).unwrap();
    eventually(|| cluster_scoped.is_gone(), true);
    assert_eq!(namespaced.values(), ["namespaced"]);
}

#[test]
fn flags_drop_the_gate_repair_mismatches_and_set_the_guards() {
    let rig = Rig::start(&[
        "--rollout-gate=false",
        "--on-mismatch=repair",
        "--layout=kubefleet",
        "--guard-moves=*",
        "--max-work-bytes=3000",
    ]);
    for scope in [Scope::Cluster, Scope::Namespaced] {
        let case = rig.case(scope);
        case.publish(0, &parts(&["a"]));
        case.create(json!({}));
        case.expect(IN_PROGRESS);

        rig.update(&case.work_path("work"), |work| {
            work["spec"]["workload"]["manifests"][0]["data"]["k"] = "edited".into()
        })
        .unwrap();
        eventually(|| case.events(), ["Normal WorkRepaired"]);
        assert_eq!(case.values(), ["a"]);

        case.roll_out(1, &[vec![], vec![config_map("c0", "a")]]);
        case.expect_message(SYNC_FAILED, "ConfigMap app/c0 would move");
        case.roll_out(2, &parts(&[&"x".repeat(3000)]));
        case.expect_message(SYNC_FAILED, "the limit is 3000");
    }
}
