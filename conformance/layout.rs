//! Displaced objects through a rejoin, an uninstall and a hand-back.

use workgen_testhub::kubefleet::placement_object;

use crate::{fleet::*, on_both_versions, samples::*, support::*};

on_both_versions!(
    a_member_rejoins_and_gets_its_displaced_objects_back,
    a_skipped_way_back_loses_nothing_and_can_be_made_up_for,
    a_hand_back_keeps_every_uid_through_a_crash_at_each_step,
);

fn widgets() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let spec = json!({
        "group": "example.com", "scope": "Cluster", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let metadata = json!({"name": "widgets.example.com"});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})
}

fn wrapped_widgets(name: &str) -> Value {
    let mut envelope = placement_object("ClusterResourceEnvelope", "", name, Value::Null);
    envelope.as_object_mut().unwrap().remove("spec");
    envelope["metadata"]["labels"] = json!({"placed": "yes"});
    envelope["data"] = json!({"k0": widgets()});
    envelope
}

/// Places an app with a claim in the envelope `one`.
fn place_with_a_claim(fleet: &Fleet, app: &App, others: &[Value]) {
    app.create(
        fleet,
        &[&[wrapped(app, "one", claim(app))], others].concat(),
    );
    bind_claims(fleet, app);
    fleet.expect_condition(&app.placement, "PlacementAvailable", "True");
}

/// As people do it: the new one first, so that no revision lacks the object.
fn replace(fleet: &Fleet, old: &Value, new: Value) {
    fleet.create(&[new]);
    fleet.hub.delete(&path_of(old)).unwrap();
}

/// The master's Work keeps it.
fn wrap_the_service(fleet: &Fleet, app: &App) {
    replace(
        fleet,
        &service(app.name),
        wrapped(app, "net", service(app.name)),
    );
}

fn expect_displaced(fleet: &Fleet, app: &App, count: usize) {
    app.roll_out(fleet, &format!("{count} displaced"));
    let report = || fleet.run("fleet-workgen audit -o json").json();
    eventually(
        || ["findings", "displaced"].map(|list| report()[list].as_array().unwrap().len()),
        [0, 2 * count],
    );
}

fn a_member_rejoins_and_gets_its_displaced_objects_back(version: Version) {
    let (mut fleet, app) = (Fleet::served(version), App::new("rejoining"));
    let before = app.place(&fleet, &[]);
    wrap_the_service(&fleet, &app);
    expect_displaced(&fleet, &app, 1);

    let member = &mut fleet.members[0];
    fleet.hub.delete(&member.path()).unwrap();
    eventually(|| fleet.hub.find(&member.path()).unwrap(), None);
    member.join(&fleet.kubefleet, &fleet.hub).unwrap();
    eventually(|| fleet.bindings(app.name).len(), 2);
    fleet.expect_condition(&fleet.bindings(app.name)[0], "Available", "True");
    app.roll_out(&fleet, "rejoined");
    assert_eq!(fleet.uids(app.name), before);
}

fn a_skipped_way_back_loses_nothing_and_can_be_made_up_for(version: Version) {
    let (mut fleet, app) = (Fleet::served(version), App::new("skipped"));
    place_with_a_claim(&fleet, &app, &[]);
    let before = fleet.uids(app.name);
    wrap_the_service(&fleet, &app);
    expect_displaced(&fleet, &app, 1);

    fleet.follow("helm uninstall fleet-workgen -n fleet-system --wait");
    fleet.restart_hub_agent();
    // The claim is at home, in a Work that KubeFleet's generator now has no use for.
    replace(
        &fleet,
        &wrapped(&app, "one", claim(&app)),
        wrapped(&app, "two", claim(&app)),
    );
    let is_denied = |request: &Request| request.brief() == "delete work 422";
    eventually(
        || {
            fleet
                .hub
                .requests(AGENTS_ACCOUNT)
                .unwrap()
                .iter()
                .any(is_denied)
        },
        true,
    );
    assert_eq!(fleet.uids(app.name), before);

    fleet.follow(&format!("{INSTALL},layout=kubefleet"));
    fleet.follow("fleet-workgen audit --hand-back");
    app.roll_out(&fleet, "home");
    assert_eq!(fleet.uids(app.name), before);
}

fn a_hand_back_keeps_every_uid_through_a_crash_at_each_step(version: Version) {
    let (mut fleet, mut app) = (Fleet::served(version), App::new("returning"));
    let mut envelopes = json!({"group": workgen_api::PLACEMENT_GROUP, "version": "v1beta1", "kind": "ClusterResourceEnvelope"});
    envelopes["labelSelector"] = json!({"matchLabels": {"placed": "yes"}});
    app.placement["spec"]["resourceSelectors"]
        .as_array_mut()
        .unwrap()
        .push(envelopes);
    place_with_a_claim(&fleet, &app, &[wrapped_widgets("first")]);
    let widget =
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "local"}});
    fleet
        .members
        .iter()
        .for_each(|member| drop(wait_until("the CRD", || member.api.create(&widget)).unwrap()));
    let uids = |fleet: &Fleet| {
        (
            fleet.uids(app.name),
            [widgets(), widget.clone()].map(|object| fleet.on_members(&object, "/metadata/uid")),
        )
    };
    let before = uids(&fleet);

    wrap_the_service(&fleet, &app);
    replace(
        &fleet,
        &wrapped(&app, "one", claim(&app)),
        wrapped(&app, "two", claim(&app)),
    );
    replace(&fleet, &wrapped_widgets("first"), wrapped_widgets("second"));
    expect_displaced(&fleet, &app, 3);

    fleet.follow("helm upgrade fleet-workgen charts/fleet-workgen -n fleet-system --reuse-values --set replicaCount=0");
    // A message may name the Work that an object is in, and so changes with it.
    let verdicts = |binding: &Value| -> Vec<_> {
        let conditions = binding["status"]["conditions"].as_array().unwrap().iter();
        conditions
            .map(|condition| {
                ["type", "status", "lastTransitionTime"].map(|field| condition[field].clone())
            })
            .collect()
    };
    let statuses = |fleet: &Fleet| {
        fleet
            .bindings(app.name)
            .iter()
            .map(verdicts)
            .collect::<Vec<_>>()
    };
    let (available, flags) = (statuses(&fleet), ["--layout=kubefleet"]);
    let is_home = || {
        assert_eq!(statuses(&fleet), available);
        let works = fleet.hub.list(&collection_path(Kind::Work, "")).unwrap();
        works
            .iter()
            .all(|work| work["metadata"]["annotations"][keys::ELSEWHERE].is_null())
    };
    let crashes = crash_after_each_write(&fleet.hub, &flags, is_home);
    assert!(
        crashes >= 2 * 3 * 6,
        "two members have three hand-overs of six steps each, and there were {crashes}"
    );
    fleet.follow("fleet-workgen audit --hand-back");
    for member in &fleet.members {
        let applied_works = || {
            member
                .api
                .list("/apis/placement.kubernetes-fleet.io/v1beta1/appliedworks")
                .unwrap()
                .len()
        };
        eventually(applied_works, 4);
    }

    fleet.follow("helm uninstall fleet-workgen -n fleet-system --wait");
    fleet.restart_hub_agent();
    app.roll_out(&fleet, "by KubeFleet");
    assert_eq!(uids(&fleet), before);
}
