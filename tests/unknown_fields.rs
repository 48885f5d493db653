//! A newer KubeFleet has fields that our types lack.

use crate::support::*;

/// The CRDs, with these nodes of their schemas changed.
pub fn changed_crds(mut change: impl FnMut(&str, &mut Value)) -> Crds {
    let mut definitions = crds().definitions();
    for definition in &mut definitions {
        let kind = definition["spec"]["names"]["kind"]
            .as_str()
            .unwrap()
            .to_owned();
        for version in definition["spec"]["versions"].as_array_mut().unwrap() {
            change(&kind, &mut version["schema"]["openAPIV3Schema"]);
        }
    }
    Crds::Given(definitions)
}

const ANYTHING: &str = "x-kubernetes-preserve-unknown-fields";

#[test]
fn they_survive_our_writes() {
    let crds = changed_crds(|_, schema| {
        for node in [
            "",
            "/spec",
            "/spec/applyStrategy",
            "/spec/workload",
            "/status",
            "/status/conditions",
        ] {
            if let Some(node) = schema.pointer_mut(&node.replace('/', "/properties/")) {
                let node = if node["type"] == "array" {
                    &mut node["items"]
                } else {
                    node
                };
                node["properties"]["novel"] = json!({ANYTHING: true});
            }
        }
    });
    let rig = Rig::on(start_hub(crds), &[]);
    let novel = json!({"empty": [], "no": false, "big": 9007199254740993i64});
    for scope in [Scope::Cluster, Scope::Namespaced] {
        let case = rig.case(scope);
        case.publish(0, &parts(&["a"]));
        case.create(json!({"novel": novel, "clusterResourceOverrideSnapshots": [], "applyStrategy": {"novel": novel, "allowCoOwnership": false}}));
        let others = json!({"labels": {"other": "x"}, "annotations": {"other": "y"}, "finalizers": ["example.com/other"]});
        let before = rig
            .patch(&case.path(), &json!({"novel": novel, "metadata": others}))
            .unwrap();
        let mut started = condition(
            "RolloutStarted",
            "True",
            "Started",
            &before["metadata"]["generation"],
        );
        started["novel"] = novel.clone();
        rig.patch(
            &(case.path() + "/status"),
            &json!({"status": {"novel": novel, "conditions": [started]}}),
        )
        .unwrap();

        let after = case.expect(IN_PROGRESS);
        for pointer in [
            "/novel",
            "/spec",
            "/metadata/generation",
            "/metadata/labels",
            "/metadata/annotations",
        ] {
            assert_eq!(after.pointer(pointer), before.pointer(pointer), "{pointer}");
        }
        assert_eq!(
            after["metadata"]["finalizers"],
            json!(["example.com/other", keys::FINALIZER])
        );
        assert_eq!(
            (&after["status"]["novel"], &after["status"]["conditions"][0]),
            (&novel, &started)
        );
        assert_eq!(case.work("work")["spec"]["applyStrategy"]["novel"], novel);

        let spec = json!({"novel": novel, "workload": {"novel": novel}, "reportBackStrategy": {"type": "Mirror"}});
        let before = rig
            .patch(
                &case.work_path("work"),
                &json!({"novel": novel, "metadata": others, "spec": spec}),
            )
            .unwrap();
        let unchanged = || {
            let kept = [
                "/novel",
                "/spec/novel",
                "/spec/workload/novel",
                "/spec/reportBackStrategy",
                "/metadata/finalizers",
            ];
            for pointer in kept
                .iter()
                .chain(&["/metadata/labels/other", "/metadata/annotations/other"])
            {
                assert_eq!(
                    case.work("work").pointer(pointer).unwrap(),
                    before.pointer(pointer).unwrap(),
                    "{pointer}"
                );
            }
        };
        case.roll_out(1, &parts(&["b"]));
        eventually(|| case.values(), ["b"]);
        unchanged();
        case.roll(
            json!({"resourceSnapshotName": "absent", "applyStrategy": {"type": "ReportDiff"}}),
        );
        eventually(|| case.strategies(), ["ReportDiff"]);
        unchanged();
    }
}

#[test]
fn one_that_only_the_bindings_crd_has_causes_no_write_loop() {
    let crds = changed_crds(|kind, schema| {
        if kind == "ClusterResourceBinding" {
            schema["properties"]["spec"]["properties"]["applyStrategy"][ANYTHING] = true.into();
        }
    });
    let rig = Rig::on(start_hub(crds), &[]);
    let case = rig.case(Scope::Cluster);
    case.publish(0, &parts(&["a"]));
    case.bind(json!({"applyStrategy": {"novel": true}}));
    case.expect(IN_PROGRESS);
    case.report(Report::Available);
    case.expect(AVAILABLE);
    assert_eq!(
        case.new_writes(),
        [
            "update binding",
            "create work",
            "update status",
            "update status"
        ]
    );
}
