//! The README's quick start and the runbooks, by their own commands.

use crate::{fleet::*, on_both_versions, samples::*, support::*};

on_both_versions!(a_hub_is_audited_shadowed_taken_over_and_handed_back);

const PAUSED: &str = "workgen_pause_answers_total{answer=\"paused\"}";

/// The writes of Works, and of our conditions, that the hub agent has sent, by the server's audit log.
fn hub_agents_writes(fleet: &Fleet) -> usize {
    let requests = fleet.hub.requests("hub-agent-sa").unwrap();
    let is_generators = |request: &&Request| {
        request.is_write() && (request.object_ref.resource == "works" || request.brief().ends_with("status 429"))
    };
    requests.iter().filter(is_generators).count()
}

fn a_hub_is_audited_shadowed_taken_over_and_handed_back(version: Version) {
    let (mut fleet, app) = (Fleet::start(version), App::new("adopted"));
    let (entry, envelope) = app.enveloped();
    let before = app.place(&fleet, &[envelope, app.entry_override(version)]);
    fleet.expect_on_members(&entry, "/data/k", json!(["member-1", "member-2"]));

    let quick_start = documented_in("README.md", "Quick start");
    let [audit, shadow, active, check] = &quick_start[quick_start.len() - 4..] else { panic!("{quick_start:?}") };
    assert_has(&fleet.follow(audit).stdout, &["no findings", "Fence: none"]);
    fleet.follow(&shadow.replace("mode=shadow", "mode=shadow,shadowGraceSeconds=0"));
    app.roll_out(&fleet, "2");
    eventually(|| fleet.metric("workgen_shadow_findings"), 0.0);
    let works = fleet.works();

    fleet.follow(active);
    let checked = |fleet: &Fleet| fleet.run(check).stdout;
    eventually(|| checked(&fleet).contains("Last writer: fleet-workgen on 2 bindings"), true);
    assert_has(&checked(&fleet), &["no findings", "Fence: plain", "Pause: stands"]);
    assert_eq!(fleet.works(), works);

    // Each binding puts one worker to sleep, and from then on its generator sends nothing for it.
    app.roll_out(&fleet, "3");
    eventually(|| fleet.metric(PAUSED), 2.0);
    app.roll_out(&fleet, "4");
    let sent = hub_agents_writes(&fleet);
    app.roll_out(&fleet, "5");
    assert_eq!((hub_agents_writes(&fleet), fleet.metric(PAUSED)), (sent, 2.0));
    assert_eq!(fleet.metric("workgen_second_writer_changes_total"), 0.0);

    fleet.follow("helm upgrade fleet-workgen charts/fleet-workgen -n fleet-system --reuse-values --set mode=shadow");
    let rollback = documented_in("docs/runbooks.md", "Rolling back");
    let outputs: Vec<_> = rollback.iter().map(|line| fleet.follow(line).stdout).collect();
    assert_has(&outputs.concat(), &["Fence: plain", "Pause: stands"]);
    app.roll_out(&fleet, "6");

    for line in documented_in("docs/adopting.md", "The way back") {
        fleet.follow(&line);
    }
    app.roll_out(&fleet, "7");
    assert_has(&checked(&fleet), &["Last writer: hubagent on 2 bindings", "Fence: none", "Pause: none"]);
    assert_eq!(fleet.on_members(&entry, "/data/k"), ["member-1", "member-2"]);
    assert_eq!(fleet.uids(app.name), before);
}

#[test]
fn kubefleet_is_upgraded_from_v0_3_1_to_e160c1cd() {
    let mut fleet = Fleet::served(Version::V0_3_1);
    let [prepared, neglected] = ["prepared", "neglected"].map(App::new);
    let apps = [&prepared, &neglected];
    let before = apps.map(|app| app.place(&fleet, &[app.enveloped().1, app.entry_override(Version::V0_3_1)]));
    for app in apps {
        fleet.expect_on_members(&app.enveloped().0, "/data/k", json!(["member-1", "member-2"]));
    }

    let runbook = documented_in("docs/runbooks.md", "Upgrading KubeFleet");
    let [predict, stop, resume, check] = &runbook[..] else { panic!("{runbook:?}") };
    assert_has(&fleet.run(predict).expect(1).stdout, &["prepared", "neglected", "-  k: member-1", "+  k: plain"]);
    fleet.create(&[prepared.entry_override(Version::E160c1cd)]);
    let versions = fleet.on_members(&prepared.enveloped().0, "/metadata/resourceVersion");

    fleet.follow(stop);
    fleet.upgrade_kubefleet(Version::E160c1cd);
    let listed = || fleet.bindings(prepared.name)[0]["spec"]["resourceOverrideSnapshots"][0]["name"].clone();
    eventually(listed, "on-entry-0");
    for command in ["audit", "explain"] {
        let with_old_flag = cli_on(&fleet.hub, &[command, prepared.name, Version::V0_3_1.flag()]);
        assert_has(&with_old_flag.stdout, &["prepared/on-entry-0 selects", "ignores it"]);
    }
    fleet.follow(resume);
    fleet.follow(check);

    fleet.expect_on_members(&neglected.enveloped().0, "/data/k", json!(["plain", "plain"]));
    prepared.roll_out(&fleet, "2");
    assert_eq!(fleet.on_members(&prepared.enveloped().0, "/metadata/resourceVersion"), versions);
    assert_eq!(apps.map(|app| fleet.uids(app.name)), before);
}
