//! Objects that outlast their placement: kept, abandoned, or passed to another.

use workgen_testhub::kubefleet::placement_object;

use crate::{fleet::*, on_both_versions, samples::*, support::*};

on_both_versions!(
    a_kept_claim_outlasts_a_removal_an_eviction_and_a_deletion,
    an_abandoning_placement_leaves_all_even_after_kubectl_has_erased_the_wish,
    a_placement_is_split_and_renamed,
    a_release_survives_a_crash_at_each_step_and_an_offline_member,
);

const NO_OWNER: [Value; 2] = [Value::Null, Value::Null];

fn kept(mut object: Value) -> Value {
    object["metadata"]["annotations"] = json!({keys::KEEP: "true"});
    object
}

fn only(uids: &[Uids; 2], names: &[&str]) -> [Uids; 2] {
    let mut uids = uids.clone();
    uids.iter_mut().for_each(|uids| {
        uids.retain(|name, _| names.iter().any(|wanted| name.starts_with(wanted)))
    });
    uids
}

fn place_with(fleet: &Fleet, app: &App, others: &[Value]) -> [Uids; 2] {
    app.create(fleet, others);
    bind_claims(fleet, app);
    app.expect_value(fleet, ["1", "1"]);
    fleet.expect_condition(&app.placement, "PlacementAvailable", "True");
    fleet.uids(app.name)
}

fn delete_and_wait(fleet: &Fleet, placement: &Value) {
    fleet.hub.delete(&path_of(placement)).unwrap();
    eventually(|| fleet.hub.find(&path_of(placement)).unwrap(), None);
}

fn a_kept_claim_outlasts_a_removal_an_eviction_and_a_deletion(version: Version) {
    let (fleet, mut app) = (version.shared(), App::new("keeping"));
    let unless_labelled = json!([{"labelSelector": {"matchExpressions": [{"key": app.name, "operator": "DoesNotExist"}]}}]);
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"clusterSelectorTerms": unless_labelled}});
    app.placement["spec"]["policy"]["affinity"] = json!({"clusterAffinity": required});
    let notes = kept(in_namespace(app.name, config_map("notes", "1")));
    let before = place_with(
        fleet,
        &app,
        &[notes.clone(), wrapped(&app, "storage", kept(claim(&app)))],
    );

    fleet.hub.delete(&path_of(&notes)).unwrap();
    eventually(|| fleet.owners(&notes), NO_OWNER);
    app.roll_out(fleet, "2");
    fleet.expect_at_rest(app.name, 2);
    assert_eq!(fleet.uids(app.name), before);

    let left = only(
        &before,
        &["namespaces", "persistentvolumeclaims", "configmaps/notes"],
    );
    fleet
        .hub
        .patch(
            &fleet.members[1].path(),
            &json!({"metadata": {"labels": {app.name: "true"}}}),
        )
        .unwrap();
    let spec = json!({"placementName": app.name, "clusterName": "member-2"});
    fleet.create(&[placement_object(
        "ClusterResourcePlacementEviction",
        "",
        app.name,
        spec,
    )]);
    eventually(
        || fleet.uids(app.name),
        [before[0].clone(), left[1].clone()],
    );

    delete_and_wait(fleet, &app.placement);
    fleet.expect_at_rest(app.name, 0);
    assert_eq!(fleet.uids(app.name), left);
    assert_eq!(
        [
            fleet.owners(&claim(&app)),
            fleet.owners(&namespace(app.name))
        ],
        [NO_OWNER, NO_OWNER]
    );
}

fn an_abandoning_placement_leaves_all_even_after_kubectl_has_erased_the_wish(version: Version) {
    let (fleet, app) = (version.shared(), App::new("abandoned"));
    let before = place_with(fleet, &app, &[wrapped(&app, "storage", claim(&app))]);
    fleet.patch(
        &app.placement,
        json!({"spec": {"strategy": {"deleteStrategy": {"propagationPolicy": "Abandon"}}}}),
    );
    shell(
        &fleet.hub,
        "kubectl label crp abandoned team=none && kubectl delete crp abandoned",
    )
    .expect(0);
    fleet.expect_at_rest(app.name, 0);
    assert_eq!(
        (fleet.uids(app.name), fleet.owners(&claim(&app))),
        (before.clone(), NO_OWNER)
    );

    // The same name again, and this time without the wish.
    fleet.create(std::slice::from_ref(&app.placement));
    fleet.expect_condition(&app.placement, "PlacementAvailable", "True");
    assert_eq!(fleet.uids(app.name), before);
    delete_and_wait(fleet, &app.placement);
    eventually(|| fleet.uids(app.name), [Uids::new(), Uids::new()]);
}

fn a_placement_is_split_and_renamed(version: Version) {
    let (fleet, app) = (version.shared(), App::new("renamed"));
    let role = |name: &str| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}});
    let of_role = json!({"group": "rbac.authorization.k8s.io", "version": "v1", "kind": "ClusterRole", "name": app.name});
    let placement = |name: &str, selectors: &[&Value]| {
        let mut placement = app.placement.clone();
        placement["metadata"]["name"] = name.into();
        placement["spec"]["resourceSelectors"] = json!(selectors);
        placement
    };
    let of_namespace = app.placement["spec"]["resourceSelectors"][0].clone();
    let old = App {
        placement: placement(app.name, &[&of_namespace, &of_role]),
        ..App::new(app.name)
    };
    let before = place_with(
        fleet,
        &old,
        &[role(app.name), wrapped(&app, "storage", claim(&app))],
    );
    let roles = fleet.on_members(&role(app.name), "/metadata/uid");

    let split = placement("renamed-role", &[&of_role]);
    fleet.create(std::slice::from_ref(&split));
    fleet.expect_condition(&split, "PlacementApplied", "False");
    fleet.patch(
        &old.placement,
        json!({"spec": {"resourceSelectors": [of_namespace]}}),
    );
    fleet.expect_condition(&split, "PlacementAvailable", "True");
    assert_eq!(fleet.on_members(&role(app.name), "/metadata/uid"), roles);

    let new = placement("renamed-anew", &[&of_namespace]);
    fleet.create(std::slice::from_ref(&new));
    fleet.expect_at_rest("renamed-anew", 2);
    let files = fleet.hub.folder().join("renamed.json");
    std::fs::write(
        &files,
        json!({"apiVersion": "v1", "kind": "List", "items": [old.placement, new]}).to_string(),
    )
    .unwrap();
    let after = fleet.hub.folder().join("renamed-anew.json");
    std::fs::write(&after, new.to_string()).unwrap();
    let arguments = [
        "preview",
        "--hub",
        "-f",
        after.to_str().unwrap(),
        "--base",
        files.to_str().unwrap(),
    ];
    assert_has(
        &cli_on(&fleet.hub, &arguments).expect(0).stdout,
        &["moves to", "renamed-anew"],
    );
    delete_and_wait(fleet, &old.placement);
    fleet.expect_condition(&new, "PlacementAvailable", "True");
    fleet.expect_at_rest(app.name, 0);
    assert_eq!(fleet.uids(app.name), before);
    assert_eq!(
        fleet.owners(&namespace(app.name)),
        ["renamed-anew-work", "renamed-anew-work"]
    );
}

fn a_release_survives_a_crash_at_each_step_and_an_offline_member(version: Version) {
    let (mut fleet, app) = (Fleet::served(version), App::new("released"));
    let notes = kept(in_namespace(app.name, config_map("notes", "1")));
    let before = place_with(
        &fleet,
        &app,
        &[notes.clone(), wrapped(&app, "storage", kept(claim(&app)))],
    );
    fleet.follow("helm upgrade fleet-workgen charts/fleet-workgen -n fleet-system --reuse-values --set replicaCount=0");
    let count_works = |fleet: &Fleet, member: &str| {
        fleet
            .hub
            .list(&collection_path(
                Kind::Work,
                &keys::member_namespace(member),
            ))
            .unwrap()
            .len()
    };

    fleet.hub.delete(&path_of(&notes)).unwrap();
    let is_released = || fleet.owners(&notes) == NO_OWNER && fleet.works().len() == 4;
    let crashes = crash_after_each_write(&fleet.hub, &[], is_released);
    assert!(
        crashes >= 2 * 12,
        "each member has a hand-over and a departure, and there were {crashes} crashes"
    );
    assert_eq!(fleet.uids(app.name), before);

    fleet.members[1].agent = None;
    fleet.hub.delete(&path_of(&app.placement)).unwrap();
    let is_gone = || fleet.bindings(app.name).is_empty() && count_works(&fleet, "member-1") == 0;
    crash_after_each_write(&fleet.hub, &[], is_gone);
    let left = only(
        &before,
        &["namespaces", "persistentvolumeclaims", "configmaps/notes"],
    );
    assert_eq!(fleet.uids(app.name), [left[0].clone(), before[1].clone()]);

    fleet.members[1]
        .start_agent(&fleet.kubefleet, &fleet.hub)
        .unwrap();
    crash_after_each_write(&fleet.hub, &[], || count_works(&fleet, "member-2") == 0);
    fleet.expect_at_rest(app.name, 0);
    assert_eq!(
        (fleet.uids(app.name), fleet.owners(&claim(&app))),
        (left, NO_OWNER)
    );
}
