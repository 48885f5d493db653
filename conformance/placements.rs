//! Each way in which KubeFleet moves a placement, with us as the generator.

use workgen_testhub::kubefleet::placement_object;

use crate::{fleet::*, on_both_versions, samples::*, support::*};

on_both_versions!(
    a_rolling_update_waits_for_each_cluster,
    a_staged_run_waits_for_its_approval,
    report_diff_applies_nothing_until_it_is_left,
    a_resource_placement_comes_and_goes,
    overrides_reach_into_envelopes,
    an_eviction_empties_one_member,
    deleting_a_placement_empties_the_members,
);

fn a_rolling_update_waits_for_each_cluster(version: Version) {
    let (fleet, mut app) = (version.shared(), App::new("rolling"));
    app.placement["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] = 1.into();
    let web = deployment(app.name);
    let make_ready = |member: usize| {
        let (api, path) = (&fleet.members[member].api, path_of(&web));
        api.update(&format!("{path}/status"), |web| {
            web["status"] = ready_status(web)
        })
        .unwrap();
    };
    app.create(fleet, std::slice::from_ref(&web));
    fleet.expect_on_members(&web, "/spec/replicas", json!([2, 2]));
    (0..2).for_each(make_ready);
    fleet.expect_condition(&app.placement, "PlacementAvailable", "True");
    let before = fleet.uids(app.name);

    fleet.patch(&web, json!({"spec": {"replicas": 3}}));
    let changed = || {
        fleet
            .on_members(&web, "/spec/replicas")
            .iter()
            .position(|replicas| *replicas == 3)
    };
    let first = wait_until("a first cluster", || changed().context("there is none")).unwrap();
    let bindings = fleet.bindings(app.name);
    eventually(
        || fleet.bindings(app.name)[first]["status"]["failedPlacements"][0]["kind"].clone(),
        "Deployment",
    );
    fleet.expect_condition(&bindings[1 - first], "RolloutStarted", "False");
    assert_eq!(fleet.on_members(&web, "/spec/replicas")[1 - first], 2);

    make_ready(first);
    fleet.expect_on_members(&web, "/spec/replicas", json!([3, 3]));
    make_ready(1 - first);
    fleet.expect_condition(&bindings[1 - first], "Available", "True");
    assert_eq!(fleet.uids(app.name), before);
}

fn a_staged_run_waits_for_its_approval(version: Version) {
    let (fleet, mut app) = (version.shared(), App::new("staged"));
    app.placement["spec"]["strategy"] = json!({"type": "External"});
    app.create(fleet, &[]);
    fleet.expect_condition(&app.placement, "PlacementScheduled", "True");
    let stage = |name: &str| json!({"name": name, "labelSelector": {"matchLabels": {keys::MEMBER_NAME: name}}});
    let mut stages = [stage("member-1"), stage("member-2")];
    for stage in &mut stages {
        stage["name"] = stage["name"].as_str().unwrap().replace('-', "").into();
    }
    stages[0]["afterStageTasks"] = json!([{"type": "Approval"}]);
    let spec =
        json!({"placementName": app.name, "stagedRolloutStrategyName": app.name, "state": "Run"});
    let run = placement_object("ClusterStagedUpdateRun", "", app.name, spec);
    fleet.create(&[
        placement_object(
            "ClusterStagedUpdateStrategy",
            "",
            app.name,
            json!({"stages": stages}),
        ),
        run.clone(),
    ]);

    let requests = "/apis/placement.kubernetes-fleet.io/v1beta1/clusterapprovalrequests";
    let is_ours = |request: &Value| request["spec"]["parentStageRollout"] == app.name;
    let ours = || {
        fleet
            .hub
            .list(requests)?
            .into_iter()
            .find(is_ours)
            .context("there is none")
    };
    let request = wait_until("a request", ours).unwrap();
    assert_eq!(
        fleet.on_members(&app.settings, "/data/k"),
        [json!("1"), Value::Null]
    );
    let [first, _] = fleet.uids(app.name);
    let approve = |request: &mut Value| {
        set_condition(
            request,
            condition(
                "Approved",
                "True",
                "Approved",
                &request["metadata"]["generation"],
            ),
        );
    };
    fleet
        .hub
        .update(&format!("{}/status", path_of(&request)), approve)
        .unwrap();
    fleet.expect_condition(&run, "Succeeded", "True");
    app.expect_value(fleet, ["1", "1"]);
    assert_eq!(fleet.uids(app.name)[0], first);
}

fn report_diff_applies_nothing_until_it_is_left(version: Version) {
    let (fleet, app) = (version.shared(), App::new("compared"));
    let before = app.place(fleet, &[]);
    let switch = |type_| {
        fleet.patch(
            &app.placement,
            json!({"spec": {"strategy": {"applyStrategy": {"type": type_}}}}),
        )
    };
    switch("ReportDiff");
    fleet.expect_condition(&app.placement, "PlacementDiffReported", "True");
    app.set_value(fleet, "2");
    let diffs = || {
        let diff =
            |binding: &Value| binding["status"]["diffedPlacements"][0]["observedDiffs"][0].clone();
        fleet
            .bindings(app.name)
            .iter()
            .map(diff)
            .collect::<Vec<_>>()
    };
    eventually(
        diffs,
        vec![json!({"path": "/data/k", "valueInHub": "2", "valueInMember": "1"}); 2],
    );
    app.expect_value(fleet, ["1", "1"]);

    switch("ClientSideApply");
    app.expect_value(fleet, ["2", "2"]);
    fleet.expect_condition(&app.placement, "PlacementAvailable", "True");
    assert_eq!(fleet.uids(app.name), before);
}

fn a_resource_placement_comes_and_goes(version: Version) {
    let (fleet, mut app) = (version.shared(), App::new("team"));
    let mut spec = app.placement["spec"].clone();
    spec["resourceSelectors"] =
        json!([{"group": "", "version": "v1", "kind": "ConfigMap", "name": "settings"}]);
    let own = placement_object("ResourcePlacement", app.name, "settings", spec);
    app.placement["spec"]["resourceSelectors"][0]["selectionScope"] = "NamespaceOnly".into();
    app.create(fleet, &[]);
    fleet.expect_condition(&app.placement, "PlacementAvailable", "True");
    let namespace_alone = fleet.uids(app.name);

    fleet.create(std::slice::from_ref(&own));
    fleet.expect_condition(&own, "PlacementAvailable", "True");
    let before = fleet.uids(app.name);
    app.set_value(fleet, "2");
    // For its first half minute, the hub agent sees no change of what a ResourcePlacement selects.
    fleet.patch(&own, json!({"spec": {"revisionHistoryLimit": 5}}));
    app.expect_value(fleet, ["2", "2"]);
    assert_eq!(fleet.uids(app.name), before);
    fleet.hub.delete(&path_of(&own)).unwrap();
    eventually(|| fleet.uids(app.name), namespace_alone);
}

fn overrides_reach_into_envelopes(version: Version) {
    let (fleet, app) = (version.shared(), App::new("enveloped"));
    let (entry, envelope) = app.enveloped();
    let before = app.place(fleet, &[envelope]);
    fleet.expect_on_members(&entry, "/data/k", json!(["plain", "plain"]));
    fleet.create(&[app.entry_override(version)]);
    fleet.expect_on_members(&entry, "/data/k", json!(["member-1", "member-2"]));
    assert_eq!(fleet.uids(app.name), before);
    eventually(|| cli_on(&fleet.hub, &["audit", app.name]).code, 0);
}

fn an_eviction_empties_one_member(version: Version) {
    let (fleet, mut app) = (version.shared(), App::new("evicted"));
    let on_both = json!([{"labelSelector": {"matchExpressions": [{"key": app.name, "operator": "DoesNotExist"}]}}]);
    app.placement["spec"]["policy"]["affinity"] = json!({"clusterAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"clusterSelectorTerms": on_both}}});
    let [first, _] = app.place(fleet, &[]);
    // Or the scheduler would pick it again at once.
    fleet
        .hub
        .patch(
            &fleet.members[1].path(),
            &json!({"metadata": {"labels": {app.name: "true"}}}),
        )
        .unwrap();
    let spec = json!({"placementName": app.name, "clusterName": "member-2"});
    let eviction = placement_object("ClusterResourcePlacementEviction", "", app.name, spec);
    fleet.create(std::slice::from_ref(&eviction));
    fleet.expect_condition(&eviction, "Executed", "True");
    eventually(|| fleet.uids(app.name), [first, Uids::new()]);
    eventually(|| fleet.bindings(app.name).len(), 1);
}

fn deleting_a_placement_empties_the_members(version: Version) {
    let (fleet, app) = (version.shared(), App::new("deleted"));
    let before = app.place(fleet, &[app.enveloped().1]);
    assert_eq!(before.map(|uids| uids.len()), [4, 4]);
    fleet.hub.delete(&path_of(&app.placement)).unwrap();
    eventually(|| fleet.uids(app.name), [Uids::new(), Uids::new()]);
    eventually(|| fleet.hub.find(&path_of(&app.placement)).unwrap(), None);
    eventually(|| fleet.bindings(app.name).len(), 0);
}
