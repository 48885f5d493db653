//! What a hub or KubeFleet would refuse.

use super::*;

fn errors(objects: &[Value]) -> String {
    let ran = preview(objects, &[]).expect(1);
    assert!(!ran.stdout.contains("kind:"), "{}", ran.stdout);
    ran.stderr
        .lines()
        .filter(|line| line.starts_with("error:"))
        .collect()
}

#[test]
fn kubefleets_kinds_are_checked_as_the_hub_checks_them() {
    let target = config_map("c", "git");
    let (placement, patch) = (
        placement(None, whole_namespace(), json!({})),
        override_of("o", &target, set("/data/k", "v")),
    );
    let rule = |path: &str, value| {
        [
            placement.clone(),
            with(
                &patch,
                &format!("/spec/policy/overrideRules/0/{path}"),
                value,
            ),
        ]
    };
    let spec = |path: &str, value| {
        [
            with(&placement, &format!("/spec/{path}"), value),
            patch.clone(),
        ]
    };
    let terms = "clusterSelector/clusterSelectorTerms";
    let misspelt = rule(
        terms,
        json!([{"labelSelector": {"matchLabel": {"tier": "canary"}}}]),
    );
    for (objects, cause) in [
        (misspelt.clone(), "matchLabel; did you mean matchLabels?"),
        (rule(terms, json!([{}])), "without a labelSelector"),
        (
            rule(
                terms,
                json!([{"propertySorter": {"name": "n", "sortOrder": "Ascending"}}]),
            ),
            "propertySorter",
        ),
        (
            rule("overrideType", json!("Delete")),
            "Delete with jsonPatchOverrides",
        ),
        (
            rule("jsonPatchOverrides", Value::Null),
            "without jsonPatchOverrides",
        ),
        (
            rule("jsonPatchOverrides/0/op", json!("remove")),
            "remove with a value",
        ),
        (
            spec("policy/clusterNames", json!(["south"])),
            "it needs PickFixed",
        ),
        (
            spec(
                "policy",
                json!({"placementType": "PickFixed", "clusterNames": ["south", "south"]}),
            ),
            "repeated name",
        ),
        (
            spec("policy/placementType", json!("PickN")),
            "needs spec.policy.numberOfClusters",
        ),
        (
            spec("policy/placementType", json!("pickall")),
            "must be one of",
        ),
        (
            spec("strategy", json!({"type": "External", "rollingUpdate": {}})),
            "External",
        ),
        (
            spec("strategy/rollingUpdate/maxSurge", json!("120%")),
            "up to 100%",
        ),
        (
            spec("strategy/applyStrategy/serverSideApplyConfig", json!({})),
            "needs the type ServerSideApply",
        ),
        (
            spec("resourceSelectors/0/group", Value::Null),
            "resourceSelectors[0].group is required",
        ),
        (spec("revisionHistoryLimit", json!(0)), "must be 1 or more"),
    ] {
        assert_has(
            &errors(&[&objects[..], &[namespace("app"), target.clone()]].concat()),
            &[cause],
        );
    }
    let misnamed = preview(&[with(&patch, "/kind", json!("ResourceOveride"))], &[]).expect(1);
    assert_has(
        &misnamed.stderr,
        &["no such kind; did you mean ResourceOverride?"],
    );
    let lenient = preview(
        &[&misspelt[..], &[target]].concat(),
        &["--allow-unknown-fields"],
    )
    .expect(0);
    assert_has(&lenient.stderr, &["warning:", "matchLabel"]);
}

#[test]
fn a_bad_selector_fails_its_whole_placement() {
    let of = |group, version, kind, name| json!({"group": group, "version": version, "kind": kind, "name": name});
    let web = of("apps", "v1", "Deployment", "web");
    for (scope, selectors, cause) in [
        (
            None,
            json!([of("", "v1", "Namespace", "kube-system")]),
            "kube-system are never placed",
        ),
        (
            None,
            json!([of("", "v1", "Namespaces", "app")]),
            "did you mean Namespace?",
        ),
        (
            None,
            json!([whole_namespace()[0], web]),
            "Deployment is namespaced",
        ),
        (
            Some("app"),
            whole_namespace(),
            "can't select the cluster-scoped kind",
        ),
        (
            Some("app"),
            json!([web, of("apps", "v1", "Deployment", "")]),
            "reaches Deployment app/web too",
        ),
        (
            Some("app"),
            json!([of("apps", "v1beta1", "Deployment", "web")]),
            "not in v1beta1",
        ),
    ] {
        let objects = [
            namespace("app"),
            deployment("web:1"),
            placement(scope, selectors, json!({})),
        ];
        assert_has(&errors(&objects), &[cause, "fails the whole placement"]);
    }
}

#[test]
fn a_work_that_the_controller_would_refuse_fails() {
    let mut objects: Vec<_> = (0..11).map(|n| config_map(&format!("c{n}"), "v")).collect();
    objects.extend([
        namespace("app"),
        override_of(
            "o",
            &namespace("app"),
            set("/metadata/annotations", json!({"a": "x".repeat(200_000)})),
        ),
    ]);
    assert_has(&errors(&objects), &["--max-work-bytes"]);
    preview(
        &objects,
        &["--diff", "--cluster=south", "--max-work-bytes=3000000"],
    )
    .expect(0);
}

#[test]
fn what_is_not_placed_is_counted_and_what_is_placed_twice_is_a_warning() {
    let first = placement(None, whole_namespace(), json!({}));
    let second = with(
        &placement(
            None,
            whole_namespace(),
            json!({"placementType": "PickFixed", "clusterNames": ["south"]}),
        ),
        "/metadata/name",
        json!("q"),
    );
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe", "namespace": "app"}});
    let homeless = with(
        &config_map("homeless", "v"),
        "/metadata/namespace",
        Value::Null,
    );
    let objects = [
        namespace("app"),
        namespace("other"),
        pod,
        homeless,
        first,
        second,
    ];
    let ran = preview(&objects, &["--enable-workload"]).expect(0);
    let said = [
        "never places: Pod app/probe",
        "selects: Namespace other",
        "-n gives another: ConfigMap default/homeless",
        "placement p, placement q (on south)",
    ];
    assert_has(&ran.stderr, &said);
    let housed = preview(&objects, &["-n", "app", "--placement", "p"]).expect(0);
    assert_eq!(manifests(&housed)[1], config_map("homeless", "v"));
}

#[test]
fn annotations_have_the_file_and_the_line() {
    let annotated = |text| {
        cli_with(
            &[
                "preview",
                "-f",
                "examples/clusters.yaml",
                "-",
                "--github-annotations",
            ],
            text,
        )
    };
    let wrong = annotated(
        "\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {\"50%\\n::x\": 1}\n",
    )
    .expect(1);
    assert_has(
        &wrong.stderr,
        &[
            "::error file=(standard input),line=2::",
            "data.50%25%0A::x must be a string",
        ],
    );
    assert_has(
        &annotated("a: 1\nb: ]").expect(2).stderr,
        &["::error file=(standard input),line=2::"],
    );
}
