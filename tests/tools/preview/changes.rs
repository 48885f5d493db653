//! `preview --base`.

use super::*;

#[test]
fn the_same_change_is_shown_once_and_nothing_else_is() {
    let regional = set(
        "/spec/template/spec/containers/0/command",
        json!(["${MEMBER-CLUSTER-NAME}"]),
    );
    let kept = [
        config_map("kept", "v"),
        override_of("o", &deployment(""), regional),
    ];
    let old = placed(
        &[
            &kept[..],
            &[deployment("web:1"), secret("b2xk"), config_map("gone", "v")],
        ]
        .concat(),
    );
    let new = placed(
        &[
            &kept[..],
            &[deployment("web:2"), secret("bmV3"), config_map("come", "v")],
        ]
        .concat(),
    );
    let text = compare(&old, &new, "text").expect(0).stdout;
    assert!(
        text.starts_with("placement p: 1 object added; 2 objects changed; 1 object removed\n"),
        "{text}"
    );
    assert_has(
        &text,
        &[
            "# placement p on canary, north, south\n",
            "(masked, changed)",
            "removed: ConfigMap app/gone",
        ],
    );
    assert_eq!(text.matches("image: web:2").count(), 1, "{text}");
    for absent in ["kept", "b2xk", "bmV3", "- canary"] {
        assert!(!text.contains(absent), "{text}");
    }
    assert_eq!(
        compare(&new, &new, "text").expect(0).stdout,
        "No cluster gets a change.\n"
    );
    let spelt_out = placed(&[with(&deployment("web:1"), "/spec/replicas", json!(1))]);
    assert_eq!(
        compare(&placed(&[deployment("web:1")]), &spelt_out, "json").json()["placements"],
        json!([])
    );
}

#[test]
fn what_destroys_data_comes_first() {
    let dangers = |old: &[Value], new: &[Value]| {
        assert!(
            compare(old, new, "text")
                .expect(0)
                .stdout
                .starts_with("DESTROYS DATA")
        );
        compare(old, new, "json").json()["dangers"].to_string()
    };
    let in_app = |api_version, kind| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "namespace": "app"}});
    let claim = dangers(
        &placed(&[in_app("v1", "PersistentVolumeClaim")]),
        &placed(&[]),
    );
    assert_has(&claim, &["PersistentVolumeClaim app/a is removed"]);
    let grown = dangers(
        &placed(&[deployment("a:1")]),
        &placed(&[deployment("a:1"), config_map("big", &"x".repeat(818_900))]),
    );
    assert_has(
        &grown,
        &[
            "Deployment app/web is replaced under KubeFleet's layout",
            "from Work p-work to p-0",
        ],
    );

    let on = |names| {
        [
            namespace("app"),
            placement(
                None,
                whole_namespace(),
                json!({"placementType": "PickFixed", "clusterNames": names}),
            ),
        ]
    };
    let (old, new) = (on(["canary", "north"]), on(["north", "south"]));
    assert_has(
        &dangers(&old, &new),
        &[
            "loses placement p",
            "Namespace app is removed",
            r#"["canary"]"#,
        ],
    );
    let report = compare(&old, &new, "json").json()["placements"][0].take();
    assert_eq!(
        (&report["gained"], &report["lost"]),
        (&json!(["south"]), &json!(["canary"]))
    );
    assert_has(
        &dangers(&old, &old[..1]),
        &["loses placement p", r#"["canary","north"]"#],
    );
}

#[test]
fn a_failing_placement_removes_nothing_and_a_broken_base_fails_nothing() {
    let sound = placed(&[config_map("c", "v")]);
    let broken = [
        &sound[..],
        &[override_of(
            "o",
            &config_map("c", ""),
            set("/absent/k", "v"),
        )],
    ]
    .concat();
    let report = compare(&sound, &broken, "json").expect(1).json();
    assert_eq!(
        (&report["passes"], &report["dangers"]),
        (&json!(false), &json!([]))
    );
    assert_eq!(report["placements"][0]["groups"][0]["fails"], true);
    assert_eq!(report["diagnostics"][0]["line"], 1);
    assert_has(
        &compare(&broken, &sound, "text").expect(0).stderr,
        &["note: the base has errors"],
    );
}

#[test]
fn a_change_that_starts_nothing_says_so() {
    let summary = |old: &[Value], new: &[Value]| {
        compare(old, new, "text")
            .expect(0)
            .stdout
            .lines()
            .next()
            .unwrap()
            .to_owned()
    };
    let settings = config_map("c", "1");
    let unnamed = override_of(
        "o",
        &settings,
        set("/data/k", "${MEMBER-CLUSTER-LABEL-KEY-tier}"),
    );
    let named = with(&unnamed, "/spec/placement", json!({"name": "p"}));
    let plain = placed(std::slice::from_ref(&settings));
    let idle = "starts nothing by itself";
    assert_has(
        &summary(&plain, &placed(&[settings.clone(), unnamed.clone()])),
        &[idle, "without spec.placement (app/o)"],
    );
    for woken in [
        placed(&[settings.clone(), named.clone()]),
        placed(&[config_map("c", "2"), unnamed]),
    ] {
        assert!(!summary(&plain, &woken).contains(idle));
    }
    let relabelled = member_cluster("south", json!({"tier": "other"}));
    let patched = placed(&[settings.clone(), named]);
    let was = [
        patched.clone(),
        read_documents(&repository().join("examples/clusters.yaml")).unwrap(),
    ]
    .concat();
    assert_has(
        &summary(&was, &[&patched[..], &[relabelled]].concat()),
        &[idle, "relabelled", "to reach south"],
    );
    let external = json!({"strategy": {"type": "External"}});
    assert_has(
        &summary(
            &placed_by(&external, &[settings]),
            &placed_by(&external, &[]),
        ),
        &[idle, "update run"],
    );
}

#[test]
fn a_change_of_an_immutable_field_is_a_warning() {
    let in_app = |api_version: &str, kind: &str, spec: Value| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "namespace": "app"}, "spec": spec});
    let job = in_app(
        "batch/v1",
        "Job",
        json!({"template": deployment("a:1")["spec"]["template"]}),
    );
    let set = with(
        &with(&deployment("a:1"), "/kind", json!("StatefulSet")),
        "/spec/volumeClaimTemplates",
        json!([claim()]),
    );
    let mut granted = in_app("rbac.authorization.k8s.io/v1", "RoleBinding", Value::Null);
    granted["roleRef"] =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "a"});
    let definition = crd("x.io", "Widget", "Namespaced", "v1beta1");
    for (object, path, value, cause) in [
        (
            deployment("a:1"),
            "/spec/selector/matchLabels/app",
            "other",
            Some("spec.selector"),
        ),
        (
            deployment("a:1"),
            "/spec/template/spec/containers/0/image",
            "a:2",
            None,
        ),
        (
            job,
            "/spec/template/spec/containers/0/image",
            "a:2",
            Some("spec.template"),
        ),
        (
            set,
            "/spec/volumeClaimTemplates/0/spec/resources/requests/storage",
            "3Gi",
            Some("volumeClaimTemplates"),
        ),
        (granted, "/roleRef/name", "b", Some("roleRef")),
        (
            claim(),
            "/spec/resources/requests/storage",
            "1Gi",
            Some("can't shrink"),
        ),
        (claim(), "/spec/resources/requests/storage", "3Gi", None),
        (
            definition,
            "/spec/versions/0/name",
            "v1",
            Some("stored in v1beta1"),
        ),
    ] {
        let changed = with(&object, path, value.into());
        let stderr = compare(&[object], &[changed], "text").expect(0).stderr;
        assert_eq!(
            stderr.contains("will refuse"),
            cause.is_some(),
            "{path}: {stderr}"
        );
        assert_has(&stderr, &Vec::from_iter(cause));
    }
}

#[test]
fn an_index_that_hits_another_item_is_a_warning() {
    let patch = override_of(
        "o",
        &deployment(""),
        set("/spec/template/spec/containers/0/image", "web:9"),
    );
    let with_containers = |names: &[&str]| {
        let containers: Vec<_> = names
            .iter()
            .map(|name| json!({"name": name, "image": "i:1"}))
            .collect();
        placed(&[
            with(
                &deployment(""),
                "/spec/template/spec/containers",
                containers.into(),
            ),
            patch.clone(),
        ])
    };
    let stderr = |names| {
        compare(&with_containers(&["web"]), &with_containers(names), "text")
            .expect(0)
            .stderr
    };
    assert_has(
        &stderr(&["proxy", "web"]),
        &[r#"its index now hits "proxy", and hit "web" before"#],
    );
    assert_eq!(stderr(&["web", "proxy"]), "");
}
