//! Which of KubeFleet's rules are errors, which are warnings, and which don't apply.

use workgen_testhub::kubefleet::placement_object;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Accepted,
    /// Only one version of KubeFleet refuses it.
    Doubtful,
    Refused,
}
use Verdict::*;

fn verdict(ran: &Ran) -> Verdict {
    match ran.code {
        0 if ran.stderr.contains("v0.3.1 refuses it") => Doubtful,
        0 => Accepted,
        1 => Refused,
        _ => panic!("{ran:?}"),
    }
}

/// A ClusterResourcePlacement and a ResourcePlacement with these fields in their specs.
fn both_kinds(spec: &Value) -> [Vec<Value>; 2] {
    let cluster_scoped = placed_by(spec, &[config_map("c", "v")]);
    let mut namespaced = placement(
        Some("app"),
        json!([{"group": "", "version": "v1", "kind": "ConfigMap"}]),
        json!({}),
    );
    namespaced["spec"]
        .as_object_mut()
        .unwrap()
        .extend(spec.as_object().unwrap().clone());
    [cluster_scoped, vec![config_map("c", "v"), namespaced]]
}

fn requiring(expressions: Value) -> Value {
    let terms =
        json!({"clusterSelectorTerms": [{"propertySelector": {"matchExpressions": expressions}}]});
    json!({"policy": {"affinity": {"clusterAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}})
}

#[test]
fn only_a_cluster_resource_placement_has_a_webhook() {
    let policy = |policy: Value| json!({"policy": policy});
    let rolling =
        |field: &str, value: Value| json!({"strategy": {"rollingUpdate": {field: value}}});
    let needs = |name: &str, operator: &str, value: &str| json!({"name": name, "operator": operator, "values": [value]});
    let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": {}}]});
    for (spec, expected) in [
        (policy(json!({"numberOfClusters": 1})), [Refused, Doubtful]),
        (policy(json!({"clusterNames": []})), [Accepted, Accepted]),
        (
            policy(json!({"placementType": "PickFixed"})),
            [Doubtful, Accepted],
        ),
        (
            policy(json!({"placementType": "PickFixed", "clusterNames": ["South"]})),
            [Refused, Accepted],
        ),
        (
            policy(json!({"affinity": {"clusterAffinity": preferred}})),
            [Refused, Accepted],
        ),
        (
            policy(json!({"tolerations": [{"key": "a"}, {"key": "a", "operator": "Equal"}]})),
            [Refused, Accepted],
        ),
        (
            policy(json!({"tolerations": [{"operator": "Exists", "value": "v"}]})),
            [Refused, Doubtful],
        ),
        (
            requiring(json!([needs(
                "kubernetes-fleet.io/node-count",
                "Gt",
                "1.5k"
            )])),
            [Accepted, Accepted],
        ),
        (
            requiring(json!([needs(
                "resources.kubernetes-fleet.io/free-cpu",
                "Gt",
                "1"
            )])),
            [Refused, Accepted],
        ),
        (
            requiring(json!([needs("nodes", "In", "1")])),
            [Refused, Accepted],
        ),
        (
            requiring(json!([
                needs("nodes", "Gt", "5"),
                needs("nodes", "Le", "5")
            ])),
            [Doubtful, Accepted],
        ),
        (
            requiring(json!([
                needs("nodes", "Ge", "5"),
                needs("nodes", "Le", "5")
            ])),
            [Accepted, Accepted],
        ),
        (rolling("maxSurge", json!("2")), [Refused, Accepted]),
        (rolling("maxSurge", json!("101%")), [Refused, Refused]),
        (
            rolling("unavailablePeriodSeconds", json!(-1)),
            [Refused, Doubtful],
        ),
        (
            json!({"strategy": {"type": "External", "rollingUpdate": {}}}),
            [Refused, Accepted],
        ),
    ] {
        assert_eq!(
            both_kinds(&spec).map(|objects| verdict(&preview(&objects, &[]))),
            expected,
            "{spec}"
        );
    }
}

#[test]
fn an_update_is_judged_beside_its_base() {
    let tolerating = |keys: &[&str]| json!({"policy": {"tolerations": Vec::from_iter(keys.iter().map(|key| json!({"key": key})))}});
    let (external, rolling) = (
        json!({"strategy": {"type": "External"}}),
        json!({"strategy": {"type": "RollingUpdate"}}),
    );
    let one = json!({"policy": {"placementType": "PickN", "numberOfClusters": 1}});
    for (old, new, expected) in [
        (json!({}), one.clone(), [Refused, Refused]),
        (json!({"policy": null}), one, [Refused, Accepted]),
        (json!({}), json!({"policy": null}), [Accepted, Refused]),
        (external.clone(), rolling.clone(), [Refused, Refused]),
        (rolling, external, [Accepted, Accepted]),
        (
            tolerating(&["a"]),
            tolerating(&["a", "b"]),
            [Accepted, Accepted],
        ),
        (tolerating(&["a"]), tolerating(&["b"]), [Refused, Accepted]),
    ] {
        let (before, after) = (both_kinds(&old), both_kinds(&new));
        assert_eq!(
            [0, 1].map(|kind| verdict(&compare(&before[kind], &after[kind], "text"))),
            expected,
            "{old} to {new}"
        );
    }
    let unnamed = override_of("o", &config_map("c", "v"), set("/data/k", "w"));
    let named = with(&unnamed, "/spec/placement", json!({"name": "p"}));
    let [old, new] = [unnamed, named].map(|each| placed(&[config_map("c", "v"), each]));
    assert_has(
        &compare(&old, &new, "text").expect(1).stderr,
        &["spec.placement can't be added"],
    );
}

#[test]
fn the_other_kinds_have_their_rules_too() {
    let of = |kind: &str, spec: Value| vec![placement_object(kind, "", "p", spec)];
    let staged = |stage: Value| of("ClusterStagedUpdateStrategy", json!({"stages": [stage]}));
    let waiting = |time: &str| {
        staged(json!({"name": "a", "afterStageTasks": [{"type": "TimedWait", "waitTime": time}]}))
    };
    let budget = |spec| of("ClusterResourcePlacementDisruptionBudget", spec);
    let overrides = |count: usize, target: fn(usize) -> String| {
        (0..count)
            .map(|n| {
                override_of(
                    &format!("o{n}"),
                    &config_map(&target(n), ""),
                    set("/data/k", "v"),
                )
            })
            .collect::<Vec<_>>()
    };
    let pod = |namespace: &str| {
        vec![
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": namespace}}),
        ]
    };
    let tainted = with(
        &member_cluster("west", json!({})),
        "/spec/taints",
        json!([{"key": "a b", "effect": "NoSchedule"}]),
    );
    for (objects, expected) in [
        (staged(json!({"name": "first-wave"})), Refused),
        (
            staged(json!({"name": "a", "maxConcurrency": "0%"})),
            Refused,
        ),
        (waiting("1h30m"), Accepted),
        (waiting("1d2h"), Doubtful),
        (waiting("soon"), Refused),
        (budget(json!({"minAvailable": 1})), Accepted),
        (budget(json!({"minAvailable": "50%"})), Refused),
        (
            of(
                "ClusterResourcePlacementEviction",
                json!({"placementName": "p"}),
            ),
            Refused,
        ),
        (overrides(100, |n| format!("c{n}")), Accepted),
        (overrides(101, |n| format!("c{n}")), Refused),
        (overrides(2, |_| "c".into()), Refused),
        (pod("app"), Refused),
        (pod("kube-system"), Accepted),
        (vec![tainted], Refused),
    ] {
        assert_eq!(
            verdict(&preview(&placed(&objects), &[])),
            expected,
            "{}",
            objects[0]
        );
    }
}

#[test]
fn an_object_needs_its_namespace_and_its_crd_on_each_cluster() {
    let only_south = json!({"placementType": "PickFixed", "clusterNames": ["south"]});
    let definition = crd("x.io", "Widget", "Namespaced", "v1");
    let mut basics = whole_namespace();
    basics[0]["selectionScope"] = "NamespaceOnly".into();
    basics
        .as_array_mut()
        .unwrap()
        .push(json!({"group": "apiextensions.k8s.io", "version": "v1", "kind": "CustomResourceDefinition"}));
    let widgets = placement(
        Some("app"),
        json!([{"group": "x.io", "version": "v1", "kind": "Widget"}]),
        json!({}),
    );
    let with_basics_on = |policy| {
        [
            namespace("app"),
            definition.clone(),
            widget(),
            widgets.clone(),
            placement(None, basics.clone(), policy),
        ]
    };
    let stderr = preview(&with_basics_on(only_south), &["--placement", "app/p"])
        .expect(0)
        .stderr;
    for needed in ["Namespace app", "CustomResourceDefinition widgets.x.io"] {
        assert_has(
            &stderr,
            &[&format!(
                "without {needed}, which no placement brings there (on canary, north)"
            )],
        );
    }
    assert_eq!(
        preview(&with_basics_on(json!({})), &[]).expect(0).stderr,
        ""
    );
    assert_eq!(
        preview(&[widget(), widgets], &[]).expect(0).stderr,
        "",
        "the members may have both from elsewhere"
    );
}

#[test]
fn a_quantity_is_checked_and_what_only_may_fail_is_a_warning() {
    let limited = |memory: &str| {
        with(
            &deployment("a:1"),
            "/spec/template/spec/containers/0/resources/limits/memory",
            memory.into(),
        )
    };
    assert_has(
        &preview(&[limited("512MB")], &[]).expect(1).stderr,
        &["limits.memory must be a quantity"],
    );
    preview(&[limited("512M")], &[]).expect(0);

    let sealed = with(
        &secret("ENC[AES256_GCM,data:x,type:str]"),
        "/sops/mac",
        json!("ENC[AES256_GCM,data:y,type:str]"),
    );
    let ran = preview(&[sealed], &[]).expect(0);
    assert!(
        ran.stderr.contains("encrypted with SOPS") && !ran.stdout.contains("sops"),
        "{ran:?}"
    );

    let open = with(&widget(), "/spec/size", Value::Null);
    let patch = override_of(
        "o",
        &open,
        json!([{"op": "replace", "path": "/spec/size", "value": 2}]),
    );
    let ran = preview(
        &[crd("x.io", "Widget", "Namespaced", "v1"), open, patch],
        &["--diff"],
    )
    .expect(0);
    assert!(
        ran.stdout.contains("size: 2") && ran.stderr.contains("the path is null"),
        "{ran:?}"
    );
}
