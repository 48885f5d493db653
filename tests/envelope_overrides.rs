//! KubeFleet's two ways of applying overrides to envelopes.

use crate::support::*;

const WRAPPER: &str = "--envelope-overrides=wrapper";
const SYNCED: &str = "OverriddenSucceeded AllWorkSynced ApplyInProgress";

/// Patches or deletes the envelope `wrap` itself.
fn envelope_override(name: &str, rule: Value) -> Value {
    let mut snapshot = config_map_override(name, "", json!([]));
    let spec = &mut snapshot["spec"]["overrideSpec"];
    spec["resourceSelectors"] = json!([{"group": workgen_api::PLACEMENT_GROUP, "version": "v1beta1", "kind": "ResourceEnvelope", "name": "wrap"}]);
    spec["policy"]["overrideRules"] = json!([rule]);
    spec["policy"]["overrideRules"][0]["clusterSelector"] = json!({"clusterSelectorTerms": []});
    snapshot
}

#[test]
fn works_of_the_wrapper_way_are_held_until_the_flag_is_set() {
    let mut rig = Rig::start(&[WRAPPER]);
    let patch = json!({"jsonPatchOverrides": [{"op": "replace", "path": "/data/k0/data/k", "value": "patched"}]});
    let overrides = [
        envelope_override("patch", patch),
        envelope_override("delete", json!({"overrideType": "Delete"})),
        config_map_override("fails-on-entries", "inner", json!([{"op": "remove", "path": "/absent"}])),
    ];
    let names = overrides.map(|snapshot| {
        let case = rig.case(Scope::Cluster);
        rig.create(&snapshot).unwrap();
        case.publish(0, &[vec![envelope("wrap", &[config_map("inner", "plain")])]]);
        case.bind(json!({"resourceOverrideSnapshots": [{"name": snapshot["metadata"]["name"], "namespace": "app"}]}));
        case.expect(SYNCED);
        case.name
    });
    let values = |rig: &Rig| names.each_ref().map(|name| Case::named(rig, Scope::Cluster, name).values().join(","));
    assert_eq!(values(&rig), ["patched", "", "plain"]);

    rig.restart(&["--on-mismatch=repair"]);
    rig.settle();
    assert_eq!(values(&rig), ["patched", "", "plain"]);
    for name in &names {
        let case = Case::named(&rig, Scope::Cluster, name);
        eventually(|| case.events(), ["Warning WorkMismatch"]);
        assert_eq!(case.reasons(), SYNCED);
        assert_has(&cli_on(&rig, &["explain", name]).expect(0).stdout, &[WRAPPER]);
    }
    rig.generator.wait_for_log(WRAPPER);
    let report = cli_on(&rig, &["audit", WRAPPER, "-o", "json"]).expect(0).json();
    assert_has(&report["warnings"].to_string(), &["ignores it"]);
    for flags in [&[][..], &["--envelope-overrides=entries"]] {
        let report = cli_on(&rig, &[&["audit", "-o", "json"], flags].concat()).expect(1).json();
        let findings = report["findings"].as_array().unwrap();
        assert!(findings.len() >= 3);
        findings.iter().for_each(|finding| assert_has(finding["detail"].as_str().unwrap(), &[WRAPPER]));
    }

    rig.restart(&["--on-mismatch=repair", "--envelope-overrides=entries"]);
    eventually(|| values(&rig), ["plain"; 3]);
}

#[test]
fn an_override_on_an_entry_is_named_while_the_wrapper_way_ignores_it() {
    let rig = Rig::start(&[WRAPPER]);
    let case = rig.case(Scope::Cluster);
    let on_entry = config_map_override("on-entry", "inner", json!([{"op": "add", "path": "/data/k", "value": "set"}]));
    case.place_overridden(&on_entry, &[vec![envelope("wrap", &[config_map("inner", "plain")])]]);
    assert_eq!(case.values(), ["plain"]);

    let report = cli_on(&rig, &["audit", WRAPPER, "-o", "json"]).expect(0).json();
    let explained = cli_on(&rig, &["explain", &case.name, WRAPPER]).expect(0).stdout;
    for text in [report["warnings"][0].as_str().unwrap(), &explained] {
        assert_has(text, &["app/on-entry selects", "ignores it"]);
    }
}
