//! `preview --hub`, judged by what the members get once the same files are applied.

use workgen_testhub::kubefleet::placement_object;

use crate::fleet::*;
use crate::on_both_versions;
use crate::samples::*;
use crate::support::*;

on_both_versions!(
    the_members_get_what_was_previewed,
    it_needs_no_controller_of_ours,
    each_deployer_does_what_was_previewed,
    a_run_of_an_older_revision_shows_what_it_takes_back
);

fn saved(fleet: &Fleet, objects: &[Value]) -> String {
    let path = fleet.hub.folder().join(format!("{}.json", unique_name()));
    std::fs::write(
        &path,
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    )
    .unwrap();
    path.to_str().unwrap().into()
}

/// Returns the report on the files, which are then applied and rolled out.
#[track_caller]
fn preview_and_apply(fleet: &Fleet, app: &App, objects: &[Value]) -> Value {
    let files = saved(fleet, objects);
    let arguments = [
        "preview",
        "--hub",
        "-f",
        &files,
        "-o",
        "json",
        "--allow-data-loss",
        app.name,
    ];
    let preview = || cli_on(&fleet.hub, &arguments).expect(0).json();
    let report = preview();
    shell(&fleet.hub, &format!("kubectl apply -f {files}")).expect(0);
    cli_on(
        &fleet.hub,
        &["explain", app.name, "--wait", "--timeout=150s"],
    )
    .expect(0);
    assert_eq!(preview()["placements"], json!([]));
    report
}

/// Each as its clusters, its object, and the lines that it adds and removes.
fn changes(report: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for group in report["placements"][0]["groups"].as_array().unwrap() {
        for change in group["changes"].as_array().unwrap() {
            let lines = change["diff"]
                .as_array()
                .unwrap()
                .iter()
                .skip(2)
                .map(|line| line.as_str().unwrap());
            let lines: String = lines.filter(|line| line.starts_with(['+', '-'])).collect();
            found.push(
                format!("{} {}: {lines}", group["clusters"], change["object"]).replace('"', ""),
            );
        }
    }
    found
}

fn the_members_get_what_was_previewed(version: Version) {
    let (fleet, mut app) = (version.shared(), App::new("previewed"));
    app.placement["spec"]["policy"] = json!({"placementType": "PickN", "numberOfClusters": 2});
    let job = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a:1"}]}}});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a", "namespace": app.name}, "spec": job});
    let (entry, envelope) = app.enveloped();
    app.placement["spec"]["strategy"] =
        json!({"rollingUpdate": {"maxUnavailable": 2, "unavailablePeriodSeconds": 1}});
    let mut files = vec![
        namespace(app.name),
        service(app.name),
        job,
        envelope,
        app.settings.clone(),
        app.placement.clone(),
    ];
    assert_eq!(
        preview_and_apply(fleet, &app, &files)["placements"][0]["gained"],
        json!(["member-1", "member-2"])
    );

    files[4]["data"]["k"] = "two".into();
    files.push(app.entry_override(version));
    let report = preview_and_apply(fleet, &app, &files);
    let expected = [
        "[member-1,member-2] ConfigMap previewed/settings: -  k: 1+  k: two",
        "[member-1] ConfigMap previewed/wrapped: -  k: plain+  k: member-1",
        "[member-2] ConfigMap previewed/wrapped: -  k: plain+  k: member-2",
    ];
    assert_eq!(
        (changes(&report), &report["dangers"]),
        (expected.map(String::from).into(), &json!([])),
        "{report}"
    );
    assert!(
        !report["diagnostics"]
            .to_string()
            .contains("not yet as the hub has it"),
        "{report}"
    );
    assert_eq!(fleet.on_members(&app.settings, "/data/k"), ["two", "two"]);
    assert_eq!(
        fleet.on_members(&entry, "/data/k"),
        ["member-1", "member-2"]
    );

    app.placement["spec"]["policy"]["numberOfClusters"] = 1.into();
    let report = preview_and_apply(fleet, &app, std::slice::from_ref(&app.placement));
    let [lost] = &report["placements"][0]["lost"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    let left = fleet
        .members
        .each_ref()
        .map(|member| (member.name != *lost).then_some("two"));
    fleet.expect_on_members(&app.settings, "/data/k", json!(left));

    app.placement["spec"]["policy"] = json!({"placementType": "PickAll"});
    let refused = cli_on(
        &fleet.hub,
        &["preview", "--hub", "-f", &saved(fleet, &[app.placement])],
    )
    .expect(1);
    assert_has(
        &refused.stderr,
        &["the hub refuses it", "placement type is immutable"],
    );
}

fn it_needs_no_controller_of_ours(version: Version) {
    let (fleet, app) = (Fleet::start(version), App::new("unadopted"));
    let (entry, envelope) = app.enveloped();
    app.place(&fleet, &[envelope, app.entry_override(version)]);
    fleet.expect_on_members(&entry, "/data/k", json!(["member-1", "member-2"]));
    let report = preview_and_apply(
        &fleet,
        &app,
        &[in_namespace(app.name, config_map("settings", "two"))],
    );
    assert_eq!(
        changes(&report),
        ["[member-1,member-2] ConfigMap unadopted/settings: -  k: 1+  k: two"],
        "{report}"
    );
    assert_eq!(report["dangers"], json!([]));
    assert!(
        report["diagnostics"]
            .as_array()
            .unwrap()
            .iter()
            .all(|each| each["severity"] == "note"),
        "{report}"
    );
}

fn each_deployer_does_what_was_previewed(version: Version) {
    let fleet = version.shared();
    for (name, deploy) in [
        ("client-side", "kubectl apply -f CHART/templates"),
        (
            "server-side",
            "kubectl apply --server-side -f CHART/templates",
        ),
        ("by-helm", "helm upgrade --install by-helm CHART -n default"),
    ] {
        let app = App::new(name);
        let chart = fleet.hub.folder().join(name);
        std::fs::create_dir_all(chart.join("templates")).unwrap();
        std::fs::write(
            chart.join("Chart.yaml"),
            "{apiVersion: v2, name: app, version: 1.0.0}",
        )
        .unwrap();
        let write = |data: Value, selector: Value| {
            let mut objects = [app.settings.clone(), service(name)];
            objects[0]["data"] = data;
            objects[1]["spec"]["selector"] = selector;
            // Helm would take two closing braces for a template's.
            let documents = objects
                .each_ref()
                .map(|object| format!("---\n{object:#}\n"));
            std::fs::write(chart.join("templates/all.yaml"), documents.concat()).unwrap();
            saved(fleet, &objects)
        };
        let deploy = || {
            shell(
                &fleet.hub,
                &deploy.replace("CHART", chart.to_str().unwrap()),
            )
            .expect(0);
            cli_on(&fleet.hub, &["explain", name, "--wait", "--timeout=150s"]).expect(0);
        };
        fleet.create(&[namespace(name), app.placement.clone()]);
        let base = write(
            json!({"k": "one", "old": "x"}),
            json!({"app": "web", "tier": "a"}),
        );
        deploy();
        let preview = |files: &str| {
            cli_on(
                &fleet.hub,
                &[
                    "preview", "--hub", "-f", files, "--base", &base, "-o", "json",
                ],
            )
            .expect(0)
            .json()
        };
        assert_eq!(preview(&base)["placements"], json!([]), "{name}");
        let report = preview(&write(json!({"k": "two"}), json!({"app": "web"})));
        let expected = [
            format!("[member-1,member-2] ConfigMap {name}/settings: -  k: one-  old: x+  k: two"),
            format!("[member-1,member-2] Service {name}/web: -    tier: a"),
        ];
        assert_eq!(changes(&report), expected, "{report}");
        deploy();
        assert_eq!(
            fleet.on_members(&app.settings, "/data"),
            [json!({"k": "two"}), json!({"k": "two"})]
        );
        assert_eq!(
            fleet.on_members(&service(name), "/spec/selector"),
            [json!({"app": "web"}), json!({"app": "web"})]
        );
    }
}

fn a_run_of_an_older_revision_shows_what_it_takes_back(version: Version) {
    let fleet = version.shared();
    let mut app = App::new("rolled-back");
    app.placement["spec"]["strategy"] = json!({"type": "External"});
    let run = |name: &str, index: Value| {
        let spec = json!({"placementName": app.name, "stagedRolloutStrategyName": app.name, "state": "Run"});
        let mut run = placement_object(
            "ClusterStagedUpdateRun",
            "",
            &format!("{}-{name}", app.name),
            spec,
        );
        run["spec"]["resourceSnapshotIndex"] = index;
        run
    };
    let ship = |name: &str| {
        let state =
            || cli_on(&fleet.hub, &["explain", app.name, "-o", "json"]).json()["state"].take();
        eventually(state, "waiting");
        fleet.create(&[run(name, Value::Null)]);
        cli_on(
            &fleet.hub,
            &[
                "explain",
                app.name,
                "--wait",
                "--timeout=150s",
                "-o",
                "json",
            ],
        )
        .expect(0)
        .json()
    };
    let stages = json!({"stages": [{"name": "all", "labelSelector": {}}]});
    app.create(
        fleet,
        &[placement_object(
            "ClusterStagedUpdateStrategy",
            "",
            app.name,
            stages,
        )],
    );
    let first = ship("first")["goalRevision"]
        .as_str()
        .unwrap()
        .rsplit('-')
        .nth(1)
        .unwrap()
        .to_owned();
    app.set_value(fleet, "two");
    ship("second");
    let report = preview_and_apply(fleet, &app, &[run("back", first.into())]);
    assert_eq!(
        changes(&report),
        ["[member-1,member-2] ConfigMap rolled-back/settings: -  k: two+  k: 1"],
        "{report}"
    );
    assert_eq!(fleet.on_members(&app.settings, "/data/k"), ["1", "1"]);
}
