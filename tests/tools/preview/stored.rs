//! The model of the API server, against a real one.

use super::*;

const MANIFESTS: &str = "tests/tools/preview/manifests.yaml";

/// Takes out what KubeFleet strips, and what no patch may touch.
fn strip(value: &mut Value) {
    const STRIPPED: &str = "uid resourceVersion generation creationTimestamp managedFields nodePort controller-uid \
        batch.kubernetes.io/controller-uid";
    match value {
        Value::Array(items) => items.iter_mut().for_each(strip),
        Value::Object(fields) => {
            let has_address = fields
                .get("clusterIP")
                .is_some_and(|address| address != "None");
            let is_address = |name: &str| has_address && name.starts_with("clusterIP");
            fields.retain(|name, _| {
                !STRIPPED.split(' ').any(|stripped| stripped == name) && !is_address(name)
            });
            fields.values_mut().for_each(strip);
        }
        _ => {}
    }
}

#[test]
fn the_model_stores_what_the_api_server_stores() {
    let hub = empty_hub();
    shell(&hub, &format!("kubectl create -n shop -f {MANIFESTS}")).expect(0);
    let get = format!(
        "sed s,autoscaling/v1,autoscaling/v2, {MANIFESTS} | kubectl get -n shop -f - -o json"
    );
    let stored = shell(&hub, &get).expect(0).json()["items"].take();
    let flags = [
        "-n",
        "shop",
        "--cluster",
        "south",
        "--show-defaults",
        "--show-secrets",
        "--no-webhooks",
        "-o",
        "json",
    ];
    let modelled = cli(&[
        &["preview", "-f", "examples/clusters.yaml", MANIFESTS][..],
        &flags,
    ]
    .concat())
    .expect(0)
    .json();
    let modelled = modelled["placements"][0]["groups"][0]["manifests"]
        .as_array()
        .unwrap();
    assert_eq!((modelled.len(), stored.as_array().unwrap().len()), (37, 37));
    let mut differences = Vec::new();
    for mut object in stored.as_array().unwrap().clone() {
        object.as_object_mut().unwrap().remove("status");
        object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("finalizers");
        strip(&mut object);
        let is_it = |model: &&Value| {
            model["kind"] == object["kind"]
                && model["metadata"]["name"] == object["metadata"]["name"]
        };
        let model = modelled.iter().find(is_it).unwrap();
        differences
            .extend((*model != object).then(|| format!("server: {object}\n model: {model}")));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

fn replace(path: &str, value: impl Into<Value>) -> Value {
    json!([{"op": "replace", "path": path, "value": value.into()}])
}

fn patched(target: &Value, patches: Value, flags: &[&str]) -> Ran {
    preview(&[target.clone(), override_of("o", target, patches)], flags)
}

#[test]
fn a_patch_meets_what_is_stored() {
    let web = with(
        &deployment("web:1"),
        "/spec/template/spec/tolerations",
        json!([]),
    );
    for path in ["tolerations/-", "containers/0/env/-", "contianers/0/image"] {
        let ran = patched(
            &web,
            set(&format!("/spec/template/spec/{path}"), json!({})),
            &[],
        )
        .expect(1);
        assert!(
            ran.stderr.contains("does not exist") && !ran.stdout.contains("kind:"),
            "{ran:?}"
        );
    }
    let surge = patched(
        &web,
        replace("/spec/strategy/rollingUpdate/maxSurge", 2),
        &["--strict"],
    )
    .expect(0);
    let expected = with(
        &deployment("web:1"),
        "/spec/strategy/rollingUpdate/maxSurge",
        json!(2),
    );
    assert_eq!(
        manifests(&surge),
        [expected],
        "only the default that was patched is shown"
    );
    let enveloped = [
        override_of("o", &web, replace("/spec/replicas", 2)),
        envelope("wrap", &[web]),
    ];
    preview(&enveloped, &[]).expect(1);

    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j", "namespace": "app"}});
    let job = with(
        &job,
        "/spec/template/spec",
        deployment("a:1")["spec"]["template"]["spec"].take(),
    );
    patched(&job, set("/metadata/labels/team", "a"), &["--strict"]).expect(0);
}

#[test]
fn a_custom_kind_is_judged_by_its_crd_and_is_a_warning_without_one() {
    let widget = json!({"apiVersion": "x.io/v1", "kind": "Widget", "metadata": {"name": "w", "namespace": "app"}, "spec": {}});
    let unknown = patched(&widget, replace("/spec/size", 2), &[]).expect(0);
    assert_has(&unknown.stderr, &["warning:", "/spec/size", "defaults"]);
    assert_eq!(manifests(&unknown), std::slice::from_ref(&widget));
    patched(&widget, replace("/spec/size", 2), &["--strict"]).expect(1);
    patched(&widget, replace("/spec/size", 2), &["--fail-on-warning"]).expect(1);
    patched(&widget, set("/metadata/labels/a", "b"), &[]).expect(1);

    let fields = json!({"size": {"type": "integer", "default": 1}, "colour": {"type": "string"}});
    let schema =
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    let version =
        |name| json!({"name": name, "served": true, "schema": {"openAPIV3Schema": schema}});
    let spec = json!({"group": "x.io", "names": {"kind": "Widget"}, "scope": "Namespaced", "versions": [version("v2beta1"), version("v1")]});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.x.io"}, "spec": spec});
    let judged = |widget: &Value, patches| {
        preview(
            &[
                crd.clone(),
                widget.clone(),
                override_of("o", widget, patches),
            ],
            &[],
        )
    };
    assert!(
        !judged(&widget, replace("/spec/size", 2))
            .expect(0)
            .stderr
            .contains("warning")
    );
    judged(&widget, replace("/spec/colour", "red")).expect(1);
    judged(
        &with(&widget, "/spec/size", json!("big")),
        set("/spec/colour", "red"),
    )
    .expect(1);
    let beta = with(&widget, "/apiVersion", json!("x.io/v2beta1"));
    assert_has(
        &judged(&beta, set("/spec/colour", "red")).expect(0).stderr,
        &["preferred version, x.io/v1"],
    );
}

#[test]
fn a_wrong_type_is_an_error_in_the_files_and_a_warning_after_a_patch() {
    let ran = preview(&[with(&secret(""), "/stringData/port", json!(54321))], &[]).expect(1);
    assert!(
        ran.stderr.contains("stringData.port must be a string") && !ran.stderr.contains("54321"),
        "{ran:?}"
    );
    let ran = patched(&deployment("web:1"), set("/spec/replicas", "3"), &[]).expect(0);
    assert_has(
        &ran.stderr,
        &["warning:", "spec.replicas must be a whole number"],
    );
}

#[test]
fn kubectl_reads_a_value_that_starts_with_a_tab() {
    for text in ["\tgo build\n", "\n\ta\nb", " a\n\tb\n"] {
        let shown = preview(&[config_map("c", text)], &[]).expect(0).stdout;
        let mut kubectl = shared().command("kubectl").unwrap();
        let read = output_of(
            kubectl.args(["label", "--local", "-f", "-", "-ojson", "a=b"]),
            shown.as_bytes(),
        );
        assert_eq!(read.expect(0).json()["data"]["k"], text);
    }
}
