//! Selectors, overrides, envelopes and revisions.

use workgen_api::keys;

use crate::fleet::*;

/// Each Work's values, in the order of writing, or the failure.
fn rendered(fleet: &Fleet) -> String {
    let values = |work: &std::sync::Arc<WantedWork>| {
        let values = work.manifests.iter().map(|manifest| {
            manifest.to_value()["data"]["k"]
                .as_str()
                .unwrap()
                .to_owned()
        });
        format!("[{}]", values.collect::<Vec<_>>().join(" "))
    };
    fleet.rendering().works.map_or_else(
        |failure| failure.message,
        |works| works.iter().map(values).collect(),
    )
}

#[track_caller]
fn assert_ends(actual: &str, expected: &str) {
    assert!(
        actual == expected || !expected.starts_with('[') && actual.contains(expected),
        "{actual:?} is not {expected:?}"
    );
}

#[test]
fn a_rule_runs_when_its_cluster_selector_matches() {
    let term = |selector: Value| json!({"labelSelector": selector});
    let terms = |terms: &[Value]| json!({"clusterSelectorTerms": terms});
    let wants = |key: &str, operator: &str, values: &[&str]| {
        term(json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]}))
    };
    let (runs, passes) = ("[]", "[kept]");
    for (selector, expected) in [
        (Value::Null, passes),
        (terms(&[]), runs),
        (terms(&[json!({})]), passes),
        (terms(&[term(json!({}))]), runs),
        (
            terms(&[term(json!({"matchLabels": {"env": "prod"}}))]),
            runs,
        ),
        (
            terms(&[term(json!({"matchLabels": {"env": "prod", "zone": "a"}}))]),
            passes,
        ),
        (terms(&[wants("env", "In", &["dev", "prod"])]), runs),
        (terms(&[wants("env", "In", &["dev"])]), passes),
        (terms(&[wants("zone", "In", &["a"])]), passes),
        (terms(&[wants("env", "NotIn", &["prod"])]), passes),
        (terms(&[wants("env", "NotIn", &["dev"])]), runs),
        (terms(&[wants("zone", "NotIn", &["a"])]), runs),
        (terms(&[wants("env", "Exists", &[])]), runs),
        (terms(&[wants("zone", "Exists", &[])]), passes),
        (terms(&[wants("env", "DoesNotExist", &[])]), passes),
        (terms(&[wants("zone", "DoesNotExist", &[])]), runs),
        (
            terms(&[wants("env", "In", &["dev"]), wants("env", "Exists", &[])]),
            runs,
        ),
        (
            terms(&[wants("env", "Exists", &[]), wants("env", "Like", &[])]),
            runs,
        ),
        (
            terms(&[wants("env", "Like", &[]), wants("env", "Exists", &[])]),
            "the operator is not",
        ),
        (terms(&[wants("env", "In", &[])]), "need values"),
        (
            terms(&[wants("env", "Exists", &["prod"])]),
            "take no values",
        ),
        (
            terms(&[wants("no key", "Exists", &[])]),
            "not a valid label key",
        ),
    ] {
        let mut fleet = Fleet::new(vec![vec![config_map("a", "kept")]]);
        fleet.rules = json!([{"clusterSelector": selector, "overrideType": "Delete"}]);
        assert_ends(&rendered(&fleet), expected);
    }
}

#[test]
fn rules_run_in_order_and_a_deletion_is_final() {
    let patch = |op: &str, path: &str, value: &str| json!({"clusterSelector": {}, "jsonPatchOverrides": [{"op": op, "path": path, "value": value}]});
    let delete = json!({"clusterSelector": {}, "overrideType": "Delete"});
    for (rules, expected) in [
        (
            json!([
                patch("add", "/data/k", "1"),
                patch("replace", "/data/k", "${MEMBER-CLUSTER-LABEL-KEY-env}")
            ]),
            "[prod][prod]",
        ),
        (json!([patch("add", "/data/k", "1"), delete]), "[][]"),
        (json!([delete, patch("remove", "/absent", "")]), "[][]"),
        (
            json!([patch("remove", "/absent", ""), delete]),
            "rule 1, operation 1 (remove /absent), on ConfigMap app/a",
        ),
        (
            json!([patch("remove", "/kind", "")]),
            "needs both apiVersion and kind",
        ),
    ] {
        let mut fleet = Fleet::new(vec![vec![
            config_map("a", "0"),
            envelope("e", &[config_map("b", "0")]),
        ]]);
        fleet.rules = rules;
        assert_ends(&rendered(&fleet), expected);
    }
}

#[test]
fn an_envelope_is_checked_and_its_entries_descend() {
    let with = |mut envelope: Value, pointer: &str, value: Value| {
        *envelope.pointer_mut(pointer).unwrap() = value;
        envelope
    };
    let good = envelope(
        "e",
        &[
            config_map("a", "1"),
            config_map("a", "3"),
            config_map("a", "2"),
        ],
    );
    for (resource, expected) in [
        (good.clone(), "[3 2 1][]"),
        (with(good.clone(), "/data", Value::Null), "[][]"),
        (with(good.clone(), "/data", json!([])), "data is not a map"),
        (
            with(good.clone(), "/data/k1", json!("text")),
            "key \"k1\": the entry must be an object",
        ),
        (
            with(good.clone(), "/data/k2/metadata/namespace", json!("other")),
            "must be in the envelope's namespace",
        ),
        (
            with(good.clone(), "/metadata/namespace", json!("")),
            "must have a namespace",
        ),
        (
            with(good.clone(), "/kind", json!("ClusterResourceEnvelope")),
            "must have no namespace",
        ),
        (
            with(good, "/metadata/name", json!("n".repeat(64))),
            "up to 63",
        ),
    ] {
        assert_ends(&rendered(&Fleet::new(vec![vec![resource]])), expected);
    }
}

#[test]
fn a_revision_needs_exactly_its_parts() {
    let labels = |index: &str| json!({keys::PLACEMENT: "p", keys::RESOURCE_INDEX: index});
    let part = |name, index, subindex: &str| {
        snapshot_meta(name, labels(index), json!({keys::SUBINDEX: subindex}))
    };
    for (index, count, others, expected) in [
        ("4", "1", vec![part("x", "4", "0")], "[m]"),
        (
            "+4",
            "03",
            vec![
                part("x", "4", "7"),
                part("y", "4", "2"),
                part("z", "5", "0"),
            ],
            "[m y x]",
        ),
        (
            "4",
            "3",
            vec![part("x", "4", "0")],
            "Incomplete: ClusterResourceSnapshot m has 3 parts",
        ),
        (
            "4",
            "2",
            vec![part("x", "4", "0"), part("y", "4", "1")],
            "Malformed: ClusterResourceSnapshot m has 2 parts",
        ),
        (
            "4",
            "2",
            vec![part("x", "4", "-1")],
            "x has a malformed annotation",
        ),
        ("4", "0", vec![], "1 or more"),
        ("four", "1", vec![], "a malformed label"),
    ] {
        let assembled = Revision::assemble(
            &snapshot_meta("m", labels(index), json!({keys::PART_COUNT: count})),
            &others,
        );
        let names = |revision: Revision| {
            revision
                .parts
                .iter()
                .map(|part| part.meta.key.to_string())
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_ends(
            &assembled.map_or_else(
                |failure| format!("{:?}: {failure}", failure.kind),
                |revision| format!("[{}]", names(revision)),
            ),
            expected,
        );
    }
}
