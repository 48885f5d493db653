//! Works that grow too full, and hand objects over.

use crate::{fleet::*, on_both_versions, samples::*, support::*};

on_both_versions!(
    an_object_that_was_handed_over_can_be_edited_and_no_rival_gets_any,
    a_hand_over_waits_out_whatever_is_in_its_way,
    a_revision_in_three_parts_is_never_reported_as_failed,
);

/// Places ConfigMaps of 300 and 450 KB, which one Work can't hold once the first has 1,000 KB.
fn place_two(fleet: &Fleet, app: &App) -> [Uids; 2] {
    app.place(
        fleet,
        &[sized(app, "first", 300), sized(app, "second", 450)],
    )
}

fn grow(fleet: &Fleet, app: &App) {
    fleet.patch(
        &sized(app, "first", 0),
        json!({"data": sized(app, "first", 1000)["data"]}),
    );
}

#[track_caller]
fn expect_grown(fleet: &Fleet, app: &App) {
    let sizes = || {
        fleet
            .on_members(&sized(app, "first", 0), "/data/k")
            .map(|value| value.as_str().map(str::len))
    };
    eventually(sizes, [Some(1_000_000); 2]);
    app.roll_out(fleet, "grown");
}

fn an_object_that_was_handed_over_can_be_edited_and_no_rival_gets_any(version: Version) {
    let (fleet, app) = (version.shared(), App::new("crowded"));
    let before = place_two(fleet, &app);
    let mut rival = app.placement.clone();
    rival["metadata"]["name"] = "crowded-rival".into();
    rival["spec"]["resourceSelectors"][0]["selectionScope"] = "NamespaceOnly".into();
    fleet.create(std::slice::from_ref(&rival));
    fleet.expect_condition(&rival, "PlacementApplied", "False");

    grow(fleet, &app);
    expect_grown(fleet, &app);
    assert_eq!(
        fleet.owners(&namespace(app.name)),
        ["crowded-work", "crowded-work"]
    );
    fleet.hub.delete(&path_of(&rival)).unwrap();
    fleet.expect_at_rest("crowded-rival", 0);
    assert_eq!(fleet.uids(app.name), before);

    let handed_over = sized(&app, "first", 0);
    assert_ne!(fleet.owners(&handed_over)[0], "crowded-work");
    fleet.patch(
        &app.placement,
        json!({"spec": {"strategy": {"applyStrategy": {"type": "ServerSideApply"}}}}),
    );
    fleet.patch(&handed_over, json!({"data": {"k": "small"}}));
    fleet.expect_on_members(&handed_over, "/data/k", json!(["small", "small"]));
    app.roll_out(fleet, "edited");

    let by_someone = "kubectl patch configmap first -n crowded --field-manager=someone -p '{\"data\":{\"k\":\"theirs\"}}'";
    shell(&fleet.members[0].api, by_someone).expect(0);
    fleet.patch(&handed_over, json!({"data": {"k": "ours"}}));
    fleet.expect_on_members(&handed_over, "/data/k", json!(["theirs", "ours"]));
    let failure = || {
        fleet.bindings(app.name)[0]["status"]["failedPlacements"][0]["condition"]["message"]
            .to_string()
    };
    eventually(|| failure().contains("someone"), true);
    assert_eq!(
        fleet.on_members(&handed_over, "/data/k"),
        ["theirs", "ours"]
    );
}

/// Returns once the first member refuses to change a ConfigMap of the app's, and gives the command that ends that.
fn refuse_changes(fleet: &Fleet, app: &App) -> String {
    let (name, api) = (app.name, &fleet.members[0].api);
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]});
    let expression =
        format!("object.metadata.namespace != '{name}' || object.metadata.name == 'settings'");
    for object in denying_policy(name, rule, json!({"expression": expression})) {
        api.create(&object).unwrap();
    }
    let try_a_change = format!("kubectl label configmap second -n {name} a=b --dry-run=server");
    eventually(|| shell(api, &try_a_change).code, 1);
    format!("kubectl delete validatingadmissionpolicybinding {name}")
}

fn a_hand_over_waits_out_whatever_is_in_its_way(version: Version) {
    let (fleet, app) = (version.shared(), App::new("obstructed"));
    let before = place_two(fleet, &app);
    let last = |member: usize| {
        fleet.bindings(app.name)[member]["status"]["conditions"]
            .as_array()
            .unwrap()
            .last()
            .cloned()
    };
    let says = |member: usize, text: &str| {
        last(member).unwrap()["message"]
            .as_str()
            .unwrap()
            .contains(text)
    };

    // On the first member, an edit of one object is not applied, and no take-over is allowed.
    let allow_changes = refuse_changes(fleet, &app);
    fleet.patch(
        &sized(&app, "first", 0),
        json!({"data": {"refused": "yes"}}),
    );
    eventually(|| says(0, "Applied=False"), true);
    // On the second, nothing can be handed over, and nothing consents to being recreated.
    let work = object_path(Kind::Work, "fleet-member-member-2", "obstructed-work");
    let set_finalizers = |finalizers: Value| {
        fleet
            .hub
            .patch(&work, &json!({"metadata": {"finalizers": finalizers}}))
    };
    set_finalizers(json!([keys::FINALIZER, "example.com/other"])).unwrap();

    grow(fleet, &app);
    eventually(
        || {
            [
                says(0, "tried again by itself"),
                says(1, keys::ALLOW_RECREATE),
            ]
        },
        [true, true],
    );
    assert_eq!(last(0).unwrap()["status"], "Unknown");
    shell(&fleet.members[0].api, &allow_changes).expect(0);
    set_finalizers(json!([keys::FINALIZER])).unwrap();
    expect_grown(fleet, &app);
    assert_eq!(fleet.uids(app.name), before);
}

fn a_revision_in_three_parts_is_never_reported_as_failed(version: Version) {
    let (fleet, app) = (version.shared(), App::new("threefold"));
    app.place(fleet, &["a", "b", "c"].map(|name| sized(&app, name, 500)));
    for round in 0..6 {
        app.roll_out(fleet, &format!("round {round}"));
    }
    fleet.expect_at_rest(app.name, 3);
    let events = fleet.hub.list("/apis/events.k8s.io/v1/events").unwrap();
    let is_ours = |event: &&Value| {
        event["regarding"]["name"]
            .as_str()
            .is_some_and(|name| name.starts_with(app.name))
    };
    assert_eq!(
        events
            .iter()
            .filter(is_ours)
            .find(|event| event["reason"] == "OverriddenFailed"),
        None
    );
}
