//! KubeFleet changes its version under us, and we change ours under it.

use std::{collections::BTreeSet, path::PathBuf, process::Command};

use workgen_testhub::kubefleet::placement_object;

use crate::{fleet::*, on_both_versions, samples::*, support::*};

on_both_versions!(
    kubefleet_goes_to_its_other_version_and_back,
    a_hand_over_of_the_last_release_is_finished,
    the_last_release_is_upgraded_with_no_work_rewritten
);

const LAST_RELEASE: &str = "ef3ed39";

/// Sets the entry's value to the name of the mode that the override is written for.
fn override_for(app: &App, version: Version) -> Value {
    let mut written = app.entry_override(version);
    written["spec"]["policy"]["overrideRules"][0]["jsonPatchOverrides"][0]["value"] =
        version.envelope_mode().into();
    written
}

/// Annotates all that overrides see in the namespace. Both versions list it, so it doesn't tell the mode.
fn namespace_override(app: &App) -> Value {
    let selector = json!({"group": "", "version": "v1", "kind": "Namespace", "name": app.name});
    let patch = json!({"op": "add", "path": "/metadata/annotations", "value": {"reached": "yes"}});
    let rule =
        json!({"clusterSelector": {"clusterSelectorTerms": []}, "jsonPatchOverrides": [patch]});
    let spec = json!({"placement": {"name": app.name}, "clusterResourceSelectors": [selector], "policy": {"overrideRules": [rule]}});
    placement_object("ClusterResourceOverride", "", app.name, spec)
}

/// Every value that an app's entry has had on the first member after this resourceVersion.
fn values_since(fleet: &Fleet, app: &App, version: &str) -> BTreeSet<String> {
    let entry = format!(
        "/api/v1/namespaces/{}/configmaps?fieldSelector=metadata.name=wrapped&timeoutSeconds=1",
        app.name
    );
    let mut values = BTreeSet::new();
    let watch = fleet.members[0].api.watch(&entry, version, |event| {
        let event: Value = serde_json::from_slice(event)?;
        ensure!(
            event["type"] == "MODIFIED" || event["type"] == "BOOKMARK",
            "{event}"
        );
        values.extend(event["object"]["data"]["k"].as_str().map(String::from));
        Ok(())
    });
    runtime().block_on(watch).unwrap();
    values
}

fn kubefleet_goes_to_its_other_version_and_back(first: Version) {
    let mut fleet = Fleet::served(first);
    let [prepared, neglected, whole] = ["prepared", "neglected", "whole"].map(App::new);
    let before = [
        prepared.place(
            &fleet,
            &[
                prepared.enveloped().1,
                override_for(&prepared, first),
                override_for(&prepared, first.other()),
            ],
        ),
        neglected.place(
            &fleet,
            &[neglected.enveloped().1, override_for(&neglected, first)],
        ),
        whole.place(&fleet, &[whole.enveloped().1, namespace_override(&whole)]),
    ];
    let expect_manifests_of = |fleet: &Fleet, version: Version| {
        let mode = version.envelope_mode();
        for app in [&prepared, &neglected, &whole] {
            app.roll_out(fleet, &unique_name());
        }
        fleet.expect_on_members(&prepared.enveloped().0, "/data/k", json!([mode, mode]));
        let value = if version == first { mode } else { "plain" };
        fleet.expect_on_members(&neglected.enveloped().0, "/data/k", json!([value, value]));
        let reached = (version == Version::E160c1cd).then_some("yes");
        fleet.expect_on_members(
            &whole.enveloped().0,
            "/metadata/annotations/reached",
            json!([reached, reached]),
        );
    };
    expect_manifests_of(&fleet, first);
    let pod = |fleet: &Fleet| {
        fleet
            .kubelet
            .lock()
            .unwrap()
            .pod
            .as_ref()
            .unwrap()
            .process
            .id()
    };
    let running = pod(&fleet);
    let works_of_whole = |fleet: &Fleet| {
        Vec::from_iter(
            fleet
                .works()
                .into_iter()
                .filter(|[name, ..]| name.to_string().contains("whole")),
        )
    };

    for version in [first.other(), first] {
        let member_version =
            fleet.members[0].api.get("/api/v1/configmaps").unwrap()["metadata"]["resourceVersion"]
                .take();
        let works = works_of_whole(&fleet);
        fleet.upgrade_kubefleet(version);
        let published = format!(
            r#"workgen_envelope_mode{{mode="{}",source="schema"}}"#,
            version.envelope_mode()
        );
        eventually(|| fleet.metrics().contains(&published), true);
        fleet.follow("fleet-workgen audit");
        assert_eq!(
            works_of_whole(&fleet),
            works,
            "only a rollout may bring the new mode"
        );

        expect_manifests_of(&fleet, version);
        let held = values_since(&fleet, &prepared, member_version.as_str().unwrap());
        assert!(
            held.contains(version.envelope_mode()) && !held.contains("plain"),
            "{held:?}"
        );
    }
    assert_eq!(pod(&fleet), running);
    assert_eq!(
        [&prepared, &neglected, &whole].map(|app| fleet.uids(app.name)),
        before
    );
}

/// Its source, with the binary built in it.
fn last_release() -> &'static PathBuf {
    static FOLDER: std::sync::LazyLock<PathBuf> = std::sync::LazyLock::new(|| {
        let folder = repository().join("target").join(LAST_RELEASE);
        std::fs::create_dir_all(&folder).unwrap();
        let script = format!(
            r#"git archive {LAST_RELEASE} | tar -x -C "$0" && cd "$0" && cargo build --target-dir target --bin fleet-workgen"#
        );
        output_of(
            Command::new("sh")
                .args(["-ec", &script])
                .arg(&folder)
                .current_dir(repository()),
            b"",
        )
        .expect(0);
        folder
    });
    &FOLDER
}

fn the_last_release_is_upgraded_with_no_work_rewritten(version: Version) {
    let released = last_release();
    let (mut fleet, app) = (Fleet::start(version), App::new("upgraded"));
    fleet.kubelet.get_mut().unwrap().product = released.join("target/debug/fleet-workgen");
    fleet
        .run(&INSTALL.replace("charts/", &format!("{}/charts/", released.display())))
        .expect(0);
    let (entry, envelope) = app.enveloped();
    let before = app.place(
        &fleet,
        &[
            envelope,
            app.entry_override(version),
            namespace_override(&app),
        ],
    );
    app.roll_out(&fleet, "2");
    fleet.expect_on_members(&entry, "/data/k", json!(["member-1", "member-2"]));
    fleet.follow("fleet-workgen explain upgraded --wait");
    let our_work_writes = |fleet: &Fleet| {
        let requests = fleet.hub.requests("fleet-system:fleet-workgen").unwrap();
        requests
            .iter()
            .filter(|request| request.is_write() && request.object_ref.resource == "works")
            .count()
    };
    let written = our_work_writes(&fleet);

    fleet.kubelet.get_mut().unwrap().product = binary().into();
    let upgrade = documented_in("CHANGELOG.md", "Upgrading");
    fleet.follow(&format!("{} --set image.tag=newer", upgrade[0]));
    eventually(|| fleet.metric("workgen_leader"), 1.0);
    eventually(
        || fleet.metric("workgen_queue_depth") + fleet.metric("workgen_passes_running"),
        0.0,
    );
    assert_has(
        &fleet.follow("fleet-workgen audit").stdout,
        &[
            "no findings",
            "since the hub's schema",
            "blocked and paused",
        ],
    );
    assert_eq!((our_work_writes(&fleet), written > 0), (written, true));

    app.roll_out(&fleet, "3");
    assert_eq!(
        fleet.on_members(&entry, "/data/k"),
        ["member-1", "member-2"]
    );
    assert_eq!(fleet.uids(app.name), before);
}

fn a_hand_over_of_the_last_release_is_finished(version: Version) {
    let released = last_release();
    let (mut fleet, app) = (Fleet::start(version), App::new("midway"));
    fleet.kubelet.get_mut().unwrap().product = released.join("target/debug/fleet-workgen");
    fleet
        .run(&INSTALL.replace("charts/", &format!("{}/charts/", released.display())))
        .expect(0);
    let before = app.place(
        &fleet,
        &[sized(&app, "first", 300), sized(&app, "second", 450)],
    );

    // With their agents stopped, one member's hand-over gets as far as its record, and the other's lifts its giver.
    fleet
        .members
        .iter_mut()
        .for_each(|member| member.agent = None);
    fleet.patch(
        &sized(&app, "first", 0),
        json!({"data": sized(&app, "first", 1000)["data"]}),
    );
    let works = |member: &str| {
        fleet
            .hub
            .list(&collection_path(
                Kind::Work,
                &keys::member_namespace(member),
            ))
            .unwrap()
    };
    eventually(
        || [works("member-1").len(), works("member-2").len()],
        [2, 2],
    );
    let record = works("member-2")
        .into_iter()
        .find(|work| work["metadata"]["annotations"][keys::HAND_OVER].is_string());
    fleet.patch(
        &record.unwrap(),
        json!({"metadata": {"finalizers": [keys::FINALIZER]}}),
    );
    eventually(
        || {
            works("member-2")
                .iter()
                .any(|work| work["metadata"]["name"] == "midway-work")
        },
        false,
    );

    fleet.kubelet.get_mut().unwrap().product = binary().into();
    fleet.follow(&format!(
        "{} --set image.tag=newer",
        documented_in("CHANGELOG.md", "Upgrading")[0]
    ));
    for member in &mut fleet.members {
        member.start_agent(&fleet.kubefleet, &fleet.hub).unwrap();
    }
    app.roll_out(&fleet, "finished");
    // The grown ConfigMap has a part of its own, between two others.
    fleet.expect_at_rest(app.name, 3);
    assert_eq!(
        fleet.follow("fleet-workgen audit -o json").json()["handOvers"],
        json!([])
    );
    assert_eq!(fleet.uids(app.name), before);
}
