//! The envelope override mode, as a binding's list and the hub's schema tell it.

use crate::support::*;

/// Patches or deletes the envelope `wrap` itself.
fn envelope_override(name: &str, rule: Value) -> Value {
    let mut snapshot = config_map_override(name, "", json!([]));
    let spec = &mut snapshot["spec"]["overrideSpec"];
    spec["resourceSelectors"] = json!([{"group": workgen_api::PLACEMENT_GROUP, "version": "v1beta1", "kind": "ResourceEnvelope", "name": "wrap"}]);
    spec["policy"]["overrideRules"] = json!([rule]);
    spec["policy"]["overrideRules"][0]["clusterSelector"] = json!({"clusterSelectorTerms": []});
    snapshot
}

fn enveloped(value: &str) -> Vec<Vec<Value>> {
    vec![vec![envelope("wrap", &[config_map("inner", value)])]]
}

fn set_value(path: &str, value: &str) -> Value {
    json!([{"op": "add", "path": path, "value": value}])
}

/// Both modes list an override of the whole namespace. It reaches the entry's value only under `entries`.
fn place_with_a_namespace_override(case: &Case) {
    let mut snapshot = namespace_override(
        "whole",
        json!([{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]),
    );
    snapshot["metadata"]["name"] = case.name.as_str().into();
    case.hub.create(&snapshot).unwrap();
    case.publish(0, &enveloped("plain"));
    case.bind(json!({"clusterResourceOverrideSnapshots": [case.name]}));
}

fn mode_in_works(case: &Case) -> &'static str {
    case.expect(OVERRIDDEN_IN_PROGRESS);
    let is_labelled =
        |work: &Value| work["spec"]["workload"]["manifests"][0]["metadata"]["labels"]["a"] == "b";
    if case.works().iter().any(is_labelled) {
        "entries"
    } else {
        "wrapper"
    }
}

/// Returns once the hub's schema shows it.
fn install_kubefleets_crd(hub: &Hub, mode: &str) {
    hub.install(&[placement_crd(mode == "entries")]).unwrap();
    let told = || cli_on(hub, &["audit", "-o", "json"]).json()["envelopeOverrides"].take();
    eventually(told, json!({"mode": mode, "source": "schema"}));
}

#[test]
fn a_bindings_own_list_tells_the_mode() {
    let patch = json!({"jsonPatchOverrides": set_value("/data/k0/data/k", "by envelope")});
    for (snapshot, expected) in [
        (
            envelope_override(&unique_name(), patch),
            &["by envelope"][..],
        ),
        (
            envelope_override(&unique_name(), json!({"overrideType": "Delete"})),
            &[],
        ),
        (
            config_map_override(&unique_name(), "inner", set_value("/data/k", "by entry")),
            &["by entry"],
        ),
    ] {
        let case = shared().case(Scope::Cluster);
        case.place_overridden(&snapshot, &enveloped("plain"));
        assert_eq!(case.values(), expected);
    }
}

#[test]
fn the_schema_tells_the_rest_and_a_change_of_it_waits_for_a_rollout() {
    let mut rig = Rig::start(&["--on-mismatch=repair"]);
    install_kubefleets_crd(&rig, "wrapper");
    let name = rig.case(Scope::Cluster).name;
    place_with_a_namespace_override(&Case::named(&rig, Scope::Cluster, &name));

    for (index, old, new) in [(1, "wrapper", "entries"), (2, "entries", "wrapper")] {
        assert_eq!(
            mode_in_works(&Case::named(&rig, Scope::Cluster, &name)),
            old
        );
        install_kubefleets_crd(&rig, new);
        if index == 2 {
            rig.restart(&["--on-mismatch=repair"]);
        }
        // A new binding needn't wait until the controller next looks at the schema by itself.
        let fresh = rig.case(Scope::Cluster);
        place_with_a_namespace_override(&fresh);
        assert_eq!(mode_in_works(&fresh), new);
        assert_eq!(
            rig.generator.metric(&format!(
                r#"workgen_envelope_mode{{mode="{new}",source="schema"}}"#
            )),
            1.0
        );

        rig.settle();
        let case = Case::named(&rig, Scope::Cluster, &name);
        assert_eq!((mode_in_works(&case), case.events()), (old, vec![]));
        cli_on(&rig, &["audit", &name]).expect(0);
        case.roll_out(index, &enveloped("plain"));
        assert_eq!(mode_in_works(&case), new);
    }

    // The hub is asked for the document each time, never through its lagging index, and sends it only after a change.
    let unchanged = r#"workgen_api_requests_total{verb="get",kind="Discovery",code="304"}"#;
    assert!(rig.generator.metric(unchanged) > 0.0);
    let asked = rig.requests("/openapi/").unwrap();
    assert!(
        asked
            .iter()
            .all(|request| request.uri.ends_with("/v1beta1"))
    );

    // A hub that doesn't answer holds up only the bindings that need its answer.
    let silence = rig
        .proxy
        .add(Rule::new("GET", &["/openapi/"], Fault::Answer(503)));
    let waiting = rig.case(Scope::Cluster);
    place_with_a_namespace_override(&waiting);
    rig.generator
        .wait_for_log("can't ask the hub for its envelope override mode");
    rig.case(Scope::Cluster)
        .place_available(&enveloped("plain"));
    assert_eq!(
        (waiting.works().len(), waiting.reasons()),
        (0, String::new())
    );
    drop(silence);
    assert_eq!(mode_in_works(&waiting), "wrapper");
}

#[test]
fn a_pin_wins_and_is_reported_where_the_hub_contradicts_it() {
    let hub = empty_hub();
    install_kubefleets_crd(&hub, "entries");
    let mut rig = Rig::on(hub, &["--envelope-overrides=wrapper"]);
    let case = rig.case(Scope::Cluster);
    let on_entry = config_map_override("on-entry", "inner", set_value("/data/k", "set"));
    case.place_overridden(&on_entry, &enveloped("plain"));
    assert_eq!(case.values(), ["plain"]);

    eventually(|| case.events(), ["Warning EnvelopeModeContradicted"]);
    let on_lease =
        "/api/v1/events?fieldSelector=involvedObject.kind=Lease,reason=EnvelopeModeContradicted";
    eventually(|| rig.list(on_lease).unwrap().len(), 1);
    for metric in [
        "workgen_envelope_pin_contradicted",
        "workgen_bindings_in_wrong_mode",
    ] {
        eventually(|| rig.generator.metric(metric), 1.0);
    }
    for command in [&["audit"][..], &["explain", &case.name]] {
        assert_has(
            &cli_on(&rig, command).stdout,
            &["pins the envelope override mode to wrapper"],
        );
    }

    // The Lease that it leaves pins nothing.
    drop(case);
    rig.generator.process.signal("TERM").unwrap();
    rig.generator.process.wait().unwrap();
    let report = cli_on(&rig, &["audit", "-o", "json"]).json();
    assert_eq!(
        report["envelopeOverrides"],
        json!({"mode": "entries", "source": "schema"})
    );
    assert_has(
        &report["warnings"].to_string(),
        &["were written in the envelope override mode wrapper"],
    );
}

#[test]
fn without_a_hub_render_says_how_it_chose_or_shows_the_difference() {
    let render = |snapshot: Value, list: Value| {
        let mut binding = binding("", "b", "p", "c");
        binding["spec"]
            .as_object_mut()
            .unwrap()
            .extend(list.as_object().unwrap().clone());
        let objects = [
            vec![binding, snapshot, member_cluster("c", json!({}))],
            revision("", "p", 0, &enveloped("plain")),
        ];
        cli_with(
            &["render", "-f", "-"],
            json!({"apiVersion": "v1", "kind": "List", "items": objects.concat()}).to_string(),
        )
        .expect(0)
    };
    let on_envelope = envelope_override(
        "o",
        json!({"jsonPatchOverrides": set_value("/data/k0/data/k", "patched")}),
    );
    let told = render(on_envelope.clone(), listing(&on_envelope));
    assert_has(&told.stdout, &["k: patched"]);
    assert_has(
        &told.stderr,
        &["mode wrapper, since the overrides are written for KubeFleet up to v0.3.1"],
    );

    let labels = json!([{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]);
    let open = render(
        namespace_override("whole", labels),
        json!({"clusterResourceOverrideSnapshots": ["whole"]}),
    );
    assert_has(
        &open.stderr,
        &[
            "nothing tells the envelope override mode",
            "Under KubeFleet up to v0.3.1",
            "\n-    a: b",
        ],
    );
}
