//! `explain` and `repair`, judged by what the members hold when the command returns.

use workgen_testhub::kubefleet::{namespace_placement, placement_object};

use crate::{fleet::*, on_both_versions, samples::*, support::*};

on_both_versions!(
    a_wait_ends_when_any_change_has_arrived,
    what_starts_no_rollout_is_waiting,
    under_the_external_strategy_every_change_waits_for_a_run,
    an_unready_binding_of_no_clusters_is_stuck,
    a_dead_hub_agent_is_named_once,
    the_printed_remedies_work,
    a_cluster_that_is_offline_still_runs_what_was_taken_from_it,
    an_ignored_approval_is_given_again,
    a_wait_follows_a_new_crd_and_names_what_is_untracked,
    repair_ends_the_mismatches_of_a_relabelling,
);

fn wait(fleet: &Fleet, app: &App, more: &[&str]) -> Ran {
    cli_on(
        &fleet.hub,
        &[
            &[
                "explain",
                app.name,
                "--wait",
                "--timeout=150s",
                "-o",
                "json",
            ],
            more,
        ]
        .concat(),
    )
}

/// What the members hold at this very moment.
fn values(fleet: &Fleet, app: &App) -> [Value; 2] {
    fleet.on_members(&app.settings, "/data/k")
}

/// The wait must end by itself, with that cause. Then the command that it prints is run.
#[track_caller]
fn expect_waiting_and_start(fleet: &Fleet, app: &App, cause: &str) {
    let ran = wait(fleet, app, &[]).expect(1);
    let report = ran.json();
    assert!(
        report["state"] == "waiting" && !ran.stderr.contains("timeout"),
        "{ran:?}"
    );
    assert_has(report["why"].as_str().unwrap(), &[cause]);
    shell(&fleet.hub, report["issues"][0]["next"].as_str().unwrap()).expect(0);
    wait(fleet, app, &[]).expect(0);
}

fn label(fleet: &Fleet, member: usize, key: &str, value: &str) {
    fleet
        .hub
        .patch(
            &fleet.members[member].path(),
            &json!({"metadata": {"labels": {key: value}}}),
        )
        .unwrap();
}

fn a_wait_ends_when_any_change_has_arrived(version: Version) {
    let (fleet, mut app) = (version.shared_with_delays(), App::new("arriving"));
    app.placement["spec"]["policy"] =
        json!({"placementType": "PickFixed", "clusterNames": ["member-1"]});
    let arrive = || drop(wait(fleet, &app, &[]).expect(0));
    app.create(fleet, &[]);
    arrive();
    assert_eq!(values(fleet, &app), [json!("1"), Value::Null]);

    fleet.patch(
        &app.placement,
        json!({"spec": {"policy": {"clusterNames": ["member-1", "member-2"]}}}),
    );
    arrive();
    assert_eq!(values(fleet, &app), ["1", "1"]);

    app.set_value(fleet, "2");
    arrive();
    assert_eq!(values(fleet, &app), ["2", "2"]);

    let added = in_namespace(app.name, config_map("added", "new"));
    fleet.create(std::slice::from_ref(&added));
    arrive();
    assert_eq!(fleet.on_members(&added, "/data/k"), ["new", "new"]);

    fleet.create(&[app.settings_override("patched", json!([]))]);
    arrive();
    assert_eq!(values(fleet, &app), ["patched", "patched"]);

    arrive();
    let dump = cli_on(&fleet.hub, &["dump", app.name]).expect(0).stdout;
    assert_eq!(
        cli_with(&["explain", app.name, "-f", "-", "-o", "json"], dump).json()["state"],
        "healthy"
    );
}

#[test]
fn a_wait_without_a_placement_takes_those_of_a_label() {
    let (fleet, mut app) = (Version::E160c1cd.shared_with_delays(), App::new("labelled"));
    app.placement["metadata"]["labels"] = json!({"team": "shop"});
    app.create(fleet, &[]);
    let ran = cli_on(
        &fleet.hub,
        &[
            "explain",
            "--wait",
            "--timeout=150s",
            "-l",
            "team=shop",
            "-o",
            "json",
        ],
    )
    .expect(0);
    assert_eq!(ran.json()["placements"].as_array().unwrap().len(), 1);
    assert_eq!(values(fleet, &app), ["1", "1"]);
    let anyone = fleet
        .hub
        .kubeconfig_with_token(&fleet.hub.add_account(app.name, "anyone").unwrap())
        .unwrap();
    let path = "/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.name=fleet-workgen";
    assert_has(
        &Client::new(&anyone).unwrap().get(path).unwrap().to_string(),
        &["envelopeOverrides"],
    );
}

fn what_starts_no_rollout_is_waiting(version: Version) {
    let (fleet, app) = (version.shared_with_delays(), App::new("idle"));
    app.place(fleet, &[]);
    wait(fleet, &app, &[]).expect(0);
    let mut unplaced = app.settings_override("patched", json!([]));
    unplaced["spec"]["placement"] = Value::Null;
    fleet.create(std::slice::from_ref(&unplaced));
    expect_waiting_and_start(fleet, &app, "spec.placement");
    assert_eq!(values(fleet, &app), ["patched", "patched"]);

    fleet.hub.delete(&path_of(&unplaced)).unwrap();
    expect_waiting_and_start(fleet, &app, "the removal of the override");
    assert_eq!(values(fleet, &app), ["1", "1"]);

    let terms = json!([{"labelSelector": {"matchLabels": {app.name: "yes"}}}]);
    fleet.create(&[app.settings_override("labelled", terms)]);
    wait(fleet, &app, &[]).expect(0);
    // Times have whole seconds, and the label must be seen to be newer than the override's snapshot.
    let snapshots = || {
        fleet
            .hub
            .list(&collection_path(Kind::ResourceOverrideSnapshot, app.name))
            .unwrap()
    };
    eventually(|| snapshots().len(), 1);
    let made = snapshots()[0]["metadata"]["creationTimestamp"].clone();
    let now = || wait(fleet, &app, &[]).json()["now"].clone();
    eventually(|| now().as_str() > made.as_str(), true);
    label(fleet, 1, app.name, "yes");
    expect_waiting_and_start(fleet, &app, "a cluster's labels");
    assert_eq!(values(fleet, &app), ["1", "labelled"]);
}

fn under_the_external_strategy_every_change_waits_for_a_run(version: Version) {
    let (fleet, mut app) = (version.shared_with_delays(), App::new("external"));
    app.placement["spec"]["strategy"] =
        json!({"type": "External", "applyStrategy": {"type": "ReportDiff"}});
    app.create(fleet, &[]);
    fleet.expect_condition(&app.placement, "PlacementScheduled", "True");
    let strategy = |name: &str, tasks: Value| {
        let stage = json!({"name": "all", "labelSelector": {}, "afterStageTasks": tasks});
        placement_object(
            "ClusterStagedUpdateStrategy",
            "",
            name,
            json!({"stages": [stage]}),
        )
    };
    let run = |name: &str, strategy: &str| {
        let spec = json!({"placementName": app.name, "stagedRolloutStrategyName": strategy, "state": "Run"});
        placement_object("ClusterStagedUpdateRun", "", name, spec)
    };
    fleet.create(&[
        strategy("external", json!([])),
        run("external-first", "external"),
    ]);
    assert_eq!(
        wait(fleet, &app, &[]).expect(0).json()["state"],
        "reporting diffs"
    );

    fleet.patch(
        &app.placement,
        json!({"spec": {"strategy": {"applyStrategy": {"type": "ClientSideApply"}}}}),
    );
    expect_waiting_and_start(fleet, &app, "the new apply strategy");
    assert_eq!(values(fleet, &app), ["1", "1"]);
    app.set_value(fleet, "2");
    expect_waiting_and_start(fleet, &app, "ConfigMap external/settings (changed)");
    assert_eq!(values(fleet, &app), ["2", "2"]);
    fleet.create(&[app.settings_override("patched", json!([]))]);
    expect_waiting_and_start(fleet, &app, "the override external/settings");
    assert_eq!(values(fleet, &app), ["patched", "patched"]);

    fleet.create(&[
        strategy("approved", json!([{"type": "Approval"}])),
        run("external-live", "approved"),
    ]);
    let goal = wait(fleet, &app, &["--until=approval"]).expect(0).json()["goalRevision"].take();
    fleet.create(&[run("external-mistyped", "aproved")]);
    let both = wait(fleet, &app, &["--after-revision", goal.as_str().unwrap()]).expect(1);
    assert_has(
        &both.json()["issues"].to_string(),
        &["external-live waits for the approval", "external-mistyped"],
    );
    assert!(!both.stderr.contains("timeout"), "{both:?}");
}

fn an_unready_binding_of_no_clusters_is_stuck(version: Version) {
    let (fleet, mut app) = (version.shared_with_delays(), App::new("stranded"));
    app.placement["spec"]["policy"] = json!({"placementType": "PickN", "numberOfClusters": 1});
    app.create(fleet, &[deployment(app.name)]);
    fleet.expect_condition(&app.placement, "PlacementAvailable", "False");
    fleet.patch(
        &app.placement,
        json!({"spec": {"policy": {"numberOfClusters": 0}}}),
    );
    let report = wait(fleet, &app, &[]).expect(1).json();
    assert_eq!(report["state"], "stuck", "{report}");
    assert!(values(fleet, &app).contains(&json!("1")));
    shell(&fleet.hub, report["issues"][0]["next"].as_str().unwrap()).expect(0);
    eventually(|| values(fleet, &app), [Value::Null, Value::Null]);
}

fn a_dead_hub_agent_is_named_once(version: Version) {
    let (mut fleet, app) = (Fleet::served(version), App::new("orphaned"));
    app.place(&fleet, &[]);
    fleet.hub_agent.kill();
    let issues =
        || cli_on(&fleet.hub, &["explain", app.name, "-o", "json"]).json()["issues"].take();
    eventually(|| issues().as_array().unwrap().len(), 1);
    assert_has(
        issues()[0]["cause"].as_str().unwrap(),
        &["hub agent is down"],
    );
    assert_eq!(
        cli_on(&fleet.hub, &["explain"])
            .stdout
            .lines()
            .next()
            .map(|line| line.contains("hub agent")),
        Some(true)
    );
}

fn repair_ends_the_mismatches_of_a_relabelling(version: Version) {
    let (fleet, app) = (version.shared_with_delays(), App::new("repaired"));
    (0..2).for_each(|member| label(fleet, member, app.name, "1"));
    let before = app.place(
        fleet,
        &[app.settings_override("${MEMBER-CLUSTER-LABEL-KEY-repaired}", json!([]))],
    );
    eventually(
        || fleet.bindings(app.name)[1]["spec"]["resourceOverrideSnapshots"][0]["name"].clone(),
        "settings-0",
    );
    wait(fleet, &app, &[]).expect(0);
    (0..2).for_each(|member| label(fleet, member, app.name, "new"));
    assert_has(
        &cli_on(&fleet.hub, &["repair", app.name, "--dry-run"])
            .expect(0)
            .stdout,
        &["member-2", "+  k: new"],
    );
    assert_eq!(values(fleet, &app), ["1", "1"]);
    cli_on(&fleet.hub, &["repair", app.name, "--yes"]).expect(0);
    assert_eq!(values(fleet, &app), ["new", "new"]);
    assert_eq!(fleet.uids(app.name), before);
    wait(fleet, &app, &[]).expect(0);
}

/// The wait must end by itself. Returns what it advises.
#[track_caller]
fn expect_failure(fleet: &Fleet, placement: &str) -> String {
    let ran = cli_on(
        &fleet.hub,
        &[
            "explain",
            placement,
            "--wait",
            "--timeout=90s",
            "-o",
            "json",
        ],
    )
    .expect(1);
    assert!(!ran.stderr.contains("timeout"), "{ran:?}");
    ran.json()["issues"][0]["next"].as_str().unwrap().into()
}

fn the_printed_remedies_work(version: Version) {
    let fleet = version.shared();
    let mut app = App::new("remedied");
    let member = &fleet.members[0].api;
    app.settings["immutable"] = true.into();
    app.placement["spec"]["policy"] =
        json!({"placementType": "PickFixed", "clusterNames": ["member-1"]});
    app.placement["spec"]["strategy"]["applyStrategy"] = json!({"whenToTakeOver": "Never"});
    let set_strategy = |strategy| {
        fleet.patch(
            &app.placement,
            json!({"spec": {"strategy": {"applyStrategy": strategy}}}),
        )
    };
    member.create(&namespace(app.name)).unwrap();
    app.create(fleet, &[]);
    assert_has(
        &expect_failure(fleet, app.name),
        &["set whenToTakeOver to IfNoDiff or Always"],
    );
    set_strategy(json!({"whenToTakeOver": "IfNoDiff"}));
    wait(fleet, &app, &[]).expect(0);

    fleet.create(&[app.settings_override("2", json!([]))]);
    let advice = expect_failure(fleet, app.name);
    let command = &advice[advice.find("kubectl ").unwrap()..];
    assert_ne!(
        shell(&fleet.hub, command).code,
        0,
        "pasted as it is, it must not run against the hub"
    );
    shell(
        member,
        &command.replace("--context=CONTEXT-OF-member-1", ""),
    )
    .expect(0);
    fleet.expect_on_members(&app.settings, "/data/k", json!(["2", null]));

    let mut rival = namespace_placement("remedied-too");
    rival["spec"] = fleet.hub.get(&path_of(&app.placement)).unwrap()["spec"].take();
    fleet.create(std::slice::from_ref(&rival));
    assert_has(
        &expect_failure(fleet, "remedied-too"),
        &["Take the object out of this placement"],
    );
    fleet.create(&[namespace("remedied-too")]);
    rival["spec"]["resourceSelectors"][0]["name"] = "remedied-too".into();
    fleet.patch(&rival, json!({"spec": rival["spec"]}));
    cli_on(
        &fleet.hub,
        &["explain", "remedied-too", "--wait", "--timeout=90s"],
    )
    .expect(0);
    assert_eq!(values(fleet, &app)[0], "2");
}

fn a_cluster_that_is_offline_still_runs_what_was_taken_from_it(version: Version) {
    let mut fleet = Fleet::served(version);
    let mut app = App::new("offline");
    app.placement["spec"]["policy"] =
        json!({"placementType": "PickFixed", "clusterNames": ["member-1", "member-2"]});
    app.place(&fleet, &[]);
    fleet.members[1]
        .start_agent(&fleet.kubefleet, &fleet.hub)
        .unwrap()
        .kill();
    fleet.patch(
        &app.placement,
        json!({"spec": {"policy": {"clusterNames": ["member-1"]}}}),
    );
    eventually(|| fleet.bindings(app.name).len(), 1);
    let ran = cli_on(&fleet.hub, &["explain", app.name, "--wait", "--timeout=3s"]).expect(1);
    assert_has(&ran.stdout, &["member-2 still runs"]);
    fleet.members[1]
        .start_agent(&fleet.kubefleet, &fleet.hub)
        .unwrap();
    wait(&fleet, &app, &[]).expect(0);
    eventually(|| values(&fleet, &app), [json!("1"), Value::Null]);
}

fn an_ignored_approval_is_given_again(version: Version) {
    let fleet = version.shared();
    let mut app = App::new("approving");
    app.placement["spec"]["strategy"] = json!({"type": "External"});
    app.create(fleet, &[]);
    fleet.expect_condition(&app.placement, "PlacementScheduled", "True");
    let stage =
        json!({"name": "all", "labelSelector": {}, "afterStageTasks": [{"type": "Approval"}]});
    let run =
        json!({"placementName": app.name, "stagedRolloutStrategyName": app.name, "state": "Run"});
    fleet.create(&[
        placement_object(
            "ClusterStagedUpdateStrategy",
            "",
            app.name,
            json!({"stages": [stage]}),
        ),
        placement_object("ClusterStagedUpdateRun", "", app.name, run),
    ]);
    let request =
        wait(fleet, &app, &["--until=approval"]).expect(0).json()["run"]["approval"].take();
    let path = object_path(Kind::ClusterApprovalRequest, "", request.as_str().unwrap()) + "/status";
    let by_hand = condition("Approved", "True", "Approved", &Value::Null);
    fleet
        .hub
        .patch(&path, &json!({"status": {"conditions": [by_hand]}}))
        .unwrap();
    let issue = cli_on(&fleet.hub, &["explain", app.name, "-o", "json"]).json()["issues"][0].take();
    assert_has(issue["cause"].as_str().unwrap(), &["observedGeneration"]);
    shell(&fleet.hub, issue["next"].as_str().unwrap()).expect(0);
    wait(fleet, &app, &[]).expect(0);
}

fn a_wait_follows_a_new_crd_and_names_what_is_untracked(version: Version) {
    let fleet = version.shared_with_delays();
    let app = App::new("late-crd");
    app.place(fleet, &[]);
    let crd = widget_crd("late.example", &["v1"]);
    fleet
        .members
        .iter()
        .for_each(|member| member.api.install(std::slice::from_ref(&crd)).unwrap());
    app.set_value(fleet, "2");
    let report = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| wait(fleet, &app, &[]).expect(0).json());
        // KubeFleet puts the revision off, so the wait is under way by the time that it says so.
        let snapshot = object_path(Kind::ClusterResourceSnapshot, "", &master_name(app.name, 0));
        eventually(
            || {
                fleet.hub.get(&snapshot).unwrap()["metadata"]["annotations"][keys::CHANGE_DETECTED]
                    .is_string()
            },
            true,
        );
        fleet.hub.install(std::slice::from_ref(&crd)).unwrap();
        fleet.create(&[widget("late.example/v1", app.name)]);
        waiting.join().unwrap()
    });
    assert_eq!(report["state"], "healthy");
    eventually(
        || {
            wait(fleet, &app, &[]).expect(0).json()["why"]
                .to_string()
                .contains("of Widget late-crd/w")
        },
        true,
    );
}
