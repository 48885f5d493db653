//! A cluster on which nothing may change.

use workgen_testhub::kubefleet::placement_object;

use crate::{fleet::*, on_both_versions, samples::*, support::*};

on_both_versions!(a_hold_stops_a_rolling_update_a_staged_run_and_a_deletion);

fn a_hold_stops_a_rolling_update_a_staged_run_and_a_deletion(version: Version) {
    let fleet = Fleet::served(version);
    let [rolling, mut staged, doomed] = ["rolling", "staged", "doomed"].map(App::new);
    staged.placement["spec"]["strategy"] = json!({"type": "External"});
    let run = |name: &str| {
        let spec =
            json!({"placementName": "staged", "stagedRolloutStrategyName": "all", "state": "Run"});
        placement_object("ClusterStagedUpdateRun", "", name, spec)
    };
    let stages = json!({"stages": [{"name": "all", "labelSelector": {}}]});
    staged.create(
        &fleet,
        &[placement_object(
            "ClusterStagedUpdateStrategy",
            "",
            "all",
            stages,
        )],
    );
    fleet.expect_condition(&staged.placement, "PlacementScheduled", "True");
    fleet.create(&[run("first")]);
    rolling.place(&fleet, &[]);
    let doomed_uids = doomed.place(&fleet, &[]);
    fleet.expect_condition(&run("first"), "Succeeded", "True");

    shell(
        &fleet.hub,
        "kubectl annotate membercluster member-2 fleet-workgen/hold='the year-end audit'",
    )
    .expect(0);
    eventually(|| fleet.metric("workgen_held_clusters"), 1.0);
    assert_has(
        &cli_on(&fleet.hub, &["explain", "rolling"]).expect(0).stdout,
        &["healthy", "the year-end audit"],
    );
    [&rolling, &staged]
        .iter()
        .for_each(|app| app.set_value(&fleet, "2"));
    fleet.hub.delete(&path_of(&doomed.placement)).unwrap();
    let state = || cli_on(&fleet.hub, &["explain", "staged", "-o", "json"]).json()["state"].take();
    eventually(state, "waiting");
    fleet.create(&[run("second")]);
    eventually(|| fleet.metric("workgen_held_bindings"), 3.0);
    [&rolling, &staged]
        .iter()
        .for_each(|app| app.expect_value(&fleet, ["2", "1"]));
    eventually(
        || fleet.uids(doomed.name),
        [Uids::new(), doomed_uids[1].clone()],
    );

    let report = cli_on(&fleet.hub, &["explain", "rolling", "--wait", "-o", "json"])
        .expect(1)
        .json();
    assert_has(
        report["why"].as_str().unwrap(),
        &[
            "member-2 is held",
            "the year-end audit",
            "rolling-1-snapshot",
        ],
    );
    shell(&fleet.hub, report["issues"][0]["next"].as_str().unwrap()).expect(0);
    [&rolling, &staged]
        .iter()
        .for_each(|app| app.expect_value(&fleet, ["2", "2"]));
    fleet.expect_condition(&run("second"), "Succeeded", "True");
    eventually(|| fleet.uids(doomed.name), [Uids::new(), Uids::new()]);
    eventually(|| fleet.metric("workgen_held_bindings"), 0.0);
}
