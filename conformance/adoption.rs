//! The README's quick start and the runbooks, by their own commands.

use crate::{fleet::*, on_both_versions, samples::*, support::*};

on_both_versions!(
    a_hub_is_audited_shadowed_taken_over_and_handed_back,
    a_chart_that_cannot_look_at_the_hub_is_as_right
);

const PAUSED: &str = "workgen_pause_answers_total{answer=\"paused\"}";

/// The writes of Works, and of our conditions, that the hub agent has sent, by the server's audit log.
fn hub_agents_writes(fleet: &Fleet) -> usize {
    let requests = fleet.hub.requests(AGENTS_ACCOUNT).unwrap();
    let is_generators = |request: &&Request| {
        request.is_write()
            && (request.object_ref.resource == "works" || request.brief().ends_with("status 429"))
    };
    requests.iter().filter(is_generators).count()
}

fn a_hub_is_audited_shadowed_taken_over_and_handed_back(version: Version) {
    let (mut fleet, app) = (Fleet::start(version), App::new("adopted"));
    let (entry, envelope) = app.enveloped();
    let before = app.place(&fleet, &[envelope, app.entry_override(version)]);
    fleet.expect_on_members(&entry, "/data/k", json!(["member-1", "member-2"]));

    let quick_start = documented_in("README.md", "Install on a hub");
    let [audit, shadow, active, check] = &quick_start[quick_start.len() - 4..] else {
        panic!("{quick_start:?}")
    };
    assert_has(
        &fleet.follow(audit).stdout,
        &["no findings", "generator: not blocked"],
    );
    fleet.follow(&shadow.replace("mode=shadow", "mode=shadow,shadowGraceSeconds=0"));
    app.roll_out(&fleet, "2");
    eventually(|| fleet.metric("workgen_shadow_findings"), 0.0);
    let works = fleet.works();

    fleet.follow(active);
    let checked = |fleet: &Fleet| fleet.run(check).stdout;
    eventually(
        || checked(&fleet).contains("Last writer: fleet-workgen on 2 bindings"),
        true,
    );
    assert_has(
        &checked(&fleet),
        &["no findings", "generator: blocked and paused"],
    );
    assert_eq!(fleet.works(), works);

    // Each binding puts one worker to sleep, and from then on its generator sends nothing for it.
    app.roll_out(&fleet, "3");
    eventually(|| fleet.metric(PAUSED), 2.0);
    app.roll_out(&fleet, "4");
    let sent = hub_agents_writes(&fleet);
    app.roll_out(&fleet, "5");
    assert_eq!(
        (hub_agents_writes(&fleet), fleet.metric(PAUSED)),
        (sent, 2.0)
    );
    assert_eq!(fleet.metric("workgen_second_writer_changes_total"), 0.0);

    fleet.follow("helm upgrade fleet-workgen charts/fleet-workgen -n fleet-system --reuse-values --set mode=shadow");
    let rollback = documented_in("docs/runbooks.md", "Rolling back");
    let outputs: Vec<_> = rollback
        .iter()
        .map(|line| fleet.follow(line).stdout)
        .collect();
    assert_has(&outputs.concat(), &["generator: blocked and paused"]);
    app.roll_out(&fleet, "6");

    for line in documented_in("docs/adopting.md", "The way back") {
        fleet.follow(&line);
    }
    app.roll_out(&fleet, "7");
    assert_has(
        &checked(&fleet),
        &[
            "Last writer: hubagent on 2 bindings",
            "generator: not blocked",
        ],
    );
    assert_eq!(
        fleet.on_members(&entry, "/data/k"),
        ["member-1", "member-2"]
    );
    assert_eq!(fleet.uids(app.name), before);
}

fn a_chart_that_cannot_look_at_the_hub_is_as_right(version: Version) {
    let (fleet, app) = (Fleet::start(version), App::new("rendered"));
    let (entry, envelope) = app.enveloped();
    let before = app.place(&fleet, &[envelope, app.entry_override(version)]);
    fleet.expect_on_members(&entry, "/data/k", json!(["member-1", "member-2"]));
    let template = "helm template fleet-workgen charts/fleet-workgen -n fleet-system --set image.repository=fleet-workgen";
    fleet
        .run(&format!("{template} | kubectl apply -f -"))
        .expect(0);
    eventually(
        || {
            fleet
                .run("fleet-workgen audit")
                .stdout
                .contains("Last writer: fleet-workgen on 2 bindings")
        },
        true,
    );

    app.roll_out(&fleet, "2");
    eventually(|| fleet.metric(PAUSED), 2.0);
    app.roll_out(&fleet, "3");
    let sent = hub_agents_writes(&fleet);
    app.roll_out(&fleet, "4");
    assert_eq!(
        (
            hub_agents_writes(&fleet),
            fleet.metric("workgen_second_writer_changes_total")
        ),
        (sent, 0.0)
    );
    assert_eq!(
        fleet.on_members(&entry, "/data/k"),
        ["member-1", "member-2"]
    );
    assert_eq!(fleet.uids(app.name), before);
    let told = format!("mode: {}, since the hub's schema", version.envelope_mode());
    assert_has(
        &fleet.run("fleet-workgen audit").expect(0).stdout,
        &[&told, "generator: blocked and paused"],
    );
}
