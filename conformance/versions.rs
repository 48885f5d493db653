//! Objects whose `apiVersion` changes.

use crate::{fleet::*, on_both_versions, samples::*, support::*};

on_both_versions!(
    an_autoscaler_keeps_its_uid_there_and_back,
    custom_resources_outlast_new_versions_of_their_crd
);

fn an_autoscaler_keeps_its_uid_there_and_back(version: Version) {
    let (fleet, app) = (version.shared(), App::new("scaled"));
    let autoscaler = |version: &str, most: u32| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        json!({
            "apiVersion": format!("autoscaling/{version}"), "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": "web", "namespace": app.name}, "spec": {"scaleTargetRef": target, "maxReplicas": most},
        })
    };
    let first = autoscaler("v1", 2);
    app.place(fleet, &[wrapped(&app, "scaling", first.clone())]);
    let before = fleet.on_members(&first, "/metadata/uid");
    for (version, most) in [("v2", 3), ("v1", 4)] {
        fleet.patch(
            &wrapped(&app, "scaling", Value::Null),
            json!({"data": {"k0": autoscaler(version, most)}}),
        );
        fleet.expect_on_members(&first, "/spec/maxReplicas", json!([most, most]));
        assert_eq!(fleet.on_members(&first, "/metadata/uid"), before);
    }
}

fn custom_resources_outlast_new_versions_of_their_crd(version: Version) {
    let (mut fleet, mut app) = (Fleet::served(version), App::new("versioned"));
    let crd = widget_crd("example.com", &["v1"]);
    let selector = json!({"group": "apiextensions.k8s.io", "version": "v1", "kind": crd["kind"], "name": crd["metadata"]["name"]});
    app.placement["spec"]["resourceSelectors"]
        .as_array_mut()
        .unwrap()
        .push(selector);
    fleet.hub.install(std::slice::from_ref(&crd)).unwrap();
    let plain = widget("example.com/v1", app.name);
    let enveloped = |version: &str| {
        let mut widget = widget(&format!("example.com/{version}"), app.name);
        widget["metadata"]["name"] = "enveloped".into();
        widget
    };
    app.create(
        &fleet,
        &[plain.clone(), wrapped(&app, "widgets", enveloped("v1"))],
    );
    fleet.restart_hub_agent();
    let widgets = [plain, enveloped("v1")];
    widgets
        .iter()
        .for_each(|widget| fleet.expect_on_members(widget, "/size", json!([1, 1])));
    let uids = |fleet: &Fleet| {
        widgets
            .each_ref()
            .map(|widget| fleet.on_members(widget, "/metadata/uid"))
    };
    let before = uids(&fleet);

    fleet.patch(
        &wrapped(&app, "widgets", Value::Null),
        json!({"data": {"k0": enveloped("v2")}}),
    );
    for binding in fleet.bindings(app.name) {
        let failed = || {
            fleet.hub.get(&path_of(&binding)).unwrap()["status"]
                .pointer("/failedPlacements/0/version")
                .cloned()
        };
        eventually(failed, Some(json!("v2")));
    }
    assert_eq!(
        uids(&fleet),
        before,
        "the members don't serve that version yet"
    );

    fleet.patch(
        &crd,
        json!({"spec": {"versions": widget_crd("example.com", &["v1", "v2"])["spec"]["versions"]}}),
    );
    fleet.expect_on_members(&crd, "/spec/versions/1/name", json!(["v2", "v2"]));
    fleet.restart_hub_agent();
    app.roll_out(&fleet, "restarted");
    let work = fleet
        .hub
        .get(&object_path(
            Kind::Work,
            "fleet-member-member-1",
            "versioned-work",
        ))
        .unwrap();
    let manifests = work["spec"]["workload"]["manifests"]
        .as_array()
        .unwrap()
        .iter();
    let listed: Vec<_> = manifests
        .filter(|it| it["kind"] == "Widget")
        .map(|it| &it["apiVersion"])
        .collect();
    assert_eq!(listed, ["example.com/v2"]);
    assert_eq!(uids(&fleet), before);
}
