mod changes;
mod comment;
mod deployers;
mod folders;
mod gate;
mod hub;
mod rules;
mod stored;
mod verdict;

use super::*;

const GROUP: &str = "placement.kubernetes-fleet.io/v1beta1";

fn preview(objects: &[Value], flags: &[&str]) -> Ran {
    cli_with(
        &[&["preview", "-f", "examples/clusters.yaml", "-"], flags].concat(),
        list(objects),
    )
}

fn compare_with(old: &[Value], new: &[Value], flags: &[&str]) -> Ran {
    let base = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&base, list(old)).unwrap();
    preview(
        new,
        &[&["--base", base.path().to_str().unwrap()], flags].concat(),
    )
}

fn compare(old: &[Value], new: &[Value], format: &str) -> Ran {
    compare_with(old, new, &["-o", format, "--fail-on-data-loss=false"])
}

fn placed(objects: &[Value]) -> Vec<Value> {
    placed_by(&json!({}), objects)
}

/// `spec` has the placement's fields besides its selectors.
fn placed_by(spec: &Value, objects: &[Value]) -> Vec<Value> {
    let mut placement = placement(None, whole_namespace(), json!({}));
    placement["spec"]
        .as_object_mut()
        .unwrap()
        .extend(spec.as_object().unwrap().clone());
    [objects, &[namespace("app"), placement]].concat()
}

fn claim() -> Value {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Gi"}}});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": "app"}, "spec": spec})
}

fn crd(group: &str, kind: &str, scope: &str, version: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
    });
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")}, "spec": spec})
}

fn widget() -> Value {
    json!({"apiVersion": "x.io/v1", "kind": "Widget", "metadata": {"name": "w", "namespace": "app"}, "spec": {"size": 1}})
}

fn manifests(ran: &Ran) -> Vec<Value> {
    serde_saphyr::from_str_multiple(&ran.stdout).unwrap()
}

fn override_of(name: &str, target: &Value, patches: Value) -> Value {
    let (group, version) = workgen_api::split_api_version(target["apiVersion"].as_str().unwrap());
    let selectors = json!([{"group": group, "version": version, "kind": target["kind"], "name": target["metadata"]["name"]}]);
    let namespace = &target["metadata"]["namespace"];
    let (kind, field) = if namespace.is_null() {
        ("ClusterResourceOverride", "clusterResourceSelectors")
    } else {
        ("ResourceOverride", "resourceSelectors")
    };
    let rules =
        json!([{"clusterSelector": {"clusterSelectorTerms": []}, "jsonPatchOverrides": patches}]);
    json!({"apiVersion": GROUP, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": {field: selectors, "policy": {"overrideRules": rules}}})
}

fn set(path: &str, value: impl Into<Value>) -> Value {
    json!([{"op": "add", "path": path, "value": value.into()}])
}

fn placement(namespace: Option<&str>, selectors: Value, policy: Value) -> Value {
    let kind = if namespace.is_some() {
        "ResourcePlacement"
    } else {
        "ClusterResourcePlacement"
    };
    json!({"apiVersion": GROUP, "kind": kind, "metadata": {"name": "p", "namespace": namespace}, "spec": {"resourceSelectors": selectors, "policy": policy}})
}

fn deployment(image: &str) -> Value {
    let pod = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": image}]}});
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": pod});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "app"}, "spec": spec})
}

/// The object with a value at a path, whose parents are made if need be.
fn with(object: &Value, path: &str, value: Value) -> Value {
    let mut changed = object.clone();
    let step = |parent, name: &str| -> &mut Value {
        let parent: &mut Value = parent;
        match name.parse::<usize>() {
            Ok(at) => &mut parent[at],
            Err(_) => &mut parent[name],
        }
    };
    *path.split('/').skip(1).fold(&mut changed, step) = value;
    changed
}

fn whole_namespace() -> Value {
    json!([{"group": "", "version": "v1", "kind": "Namespace", "name": "app"}])
}

#[test]
fn the_example_previews_as_its_snapshots_render() {
    let ran = cli(&[
        "preview",
        "-f",
        "examples/clusters.yaml",
        "examples/git",
        "--cluster",
        "south",
        "--strict",
    ])
    .expect(0);
    let works = example_hub()
        .into_iter()
        .filter(|object| object["metadata"]["namespace"] == "fleet-member-south");
    let placed: Vec<_> = works
        .flat_map(|work| {
            work["spec"]["workload"]["manifests"]
                .as_array()
                .unwrap()
                .clone()
        })
        .collect();
    assert_eq!((manifests(&ran), ran.stderr), (placed, String::new()));
}

#[test]
fn the_diff_groups_equal_clusters_and_masks_secrets() {
    let mut copied = secret("b2xk");
    copied["metadata"]["annotations"] = json!({"kapp.k14s.io/original": "b2xk", "kubernetes-fleet.io/last-applied-configuration": "b2xk"});
    let objects = [
        copied,
        override_of(
            "o",
            &secret(""),
            set("/data/password", "new-${MEMBER-CLUSTER-LABEL-KEY-tier}"),
        ),
    ];
    let masked = preview(&objects, &["--diff"]).expect(0).stdout;
    assert_has(
        &masked,
        &[
            "# everything on canary\n",
            "# everything on north, south\n",
            "(masked, changed)",
        ],
    );
    for text in [
        masked,
        preview(&objects, &["-o", "json"]).stdout,
        preview(&objects, &["-o", "markdown"]).stdout,
        preview(&objects, &[]).stdout,
    ] {
        assert!(!text.contains("b2xk") && !text.contains("new-"), "{text}");
    }
    assert_has(
        &preview(&objects, &["--diff", "--show-secrets"]).stdout,
        &["-  password: b2xk", "+  password: new-live"],
    );
}

#[test]
fn a_placement_picks_resources_and_clusters() {
    let mut labelled = config_map("labelled", "1");
    labelled["metadata"]["labels"] = json!({"pick": "me"});
    let names = |namespace, selectors: Value| {
        let objects = [
            self::namespace("app"),
            labelled.clone(),
            config_map("other", "2"),
            placement(namespace, selectors, json!({})),
        ];
        manifests(&preview(&objects, &[]).expect(0))
            .iter()
            .map(|manifest| manifest["metadata"]["name"].clone())
            .collect::<Vec<_>>()
    };
    let by_label = json!({"group": "", "version": "v1", "kind": "ConfigMap", "labelSelector": {"matchLabels": {"pick": "me"}}});
    let scoped = |scope: &str| json!({"group": "", "version": "v1", "kind": "Namespace", "name": "app", "selectionScope": scope});
    assert_eq!(names(None, whole_namespace()), ["app", "labelled", "other"]);
    assert_eq!(names(None, json!([scoped("NamespaceOnly")])), ["app"]);
    assert_eq!(
        names(
            None,
            json!([scoped("NamespaceWithResourceSelectors"), by_label])
        ),
        ["app", "labelled"]
    );
    assert_eq!(names(Some("app"), json!([by_label])), ["labelled"]);

    let with_policy = |policy| {
        preview(
            &[namespace("app"), placement(None, whole_namespace(), policy)],
            &[],
        )
        .expect(0)
    };
    let fixed =
        with_policy(json!({"placementType": "PickFixed", "clusterNames": ["south", "absent"]}));
    assert_has(
        &(fixed.stdout + &fixed.stderr),
        &[
            "# placement p on south\n",
            "\"absent\", which matches nothing",
        ],
    );
    let required =
        json!({"clusterSelectorTerms": [{"labelSelector": {"matchLabels": {"region": "north"}}}]});
    let affinity =
        json!({"clusterAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
    let some =
        with_policy(json!({"placementType": "PickN", "numberOfClusters": 1, "affinity": affinity}));
    assert_has(
        &(some.stdout + &some.stderr),
        &[
            "# placement p on canary, north\n",
            "left out: numberOfClusters",
        ],
    );
}

#[test]
fn overrides_run_by_snapshot_name_and_only_for_their_placement() {
    let target = config_map("c", "git");
    let append = |name: &str, target: &Value| override_of(name, target, set("/order/-", name));
    let mut listed = target.clone();
    listed["order"] = json!([]);
    let mut unscoped = append("unscoped", &target);
    unscoped["spec"]["placement"] = json!({"name": "p"});
    let selectors = json!([{"group": "", "version": "v1", "kind": "ConfigMap"}]);
    let app = namespace("app");
    let objects = [
        listed,
        append("a", &target),
        append("a--b", &target),
        append("z", &app),
        unscoped,
        placement(Some("app"), selectors, json!({})),
    ];
    let ran = preview(&objects, &["--no-webhooks"]).expect(0);
    assert_eq!(
        manifests(&ran)[0]["order"],
        json!(["z", "a--b", "a"]),
        "a--b-0 sorts before a-0"
    );
    assert_has(
        &ran.stderr,
        &[
            "app/unscoped is never used",
            "scope Cluster (the default)",
            "two overrides of one kind",
        ],
    );
}

#[test]
fn the_way_from_git_to_a_snapshot_is_modelled() {
    let in_app = |kind: &str, name: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "app"}});
    let with = |mut object: Value, field: &str, value| {
        object[field] = value;
        object
    };
    let mut service = with(
        in_app("Service", "s"),
        "spec",
        json!({"clusterIP": "10.0.0.7", "ports": [{"port": 1, "nodePort": 30001}]}),
    );
    service["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": "{}"});
    service["metadata"]["uid"] = "u".into();
    let amounts = json!({"a": 0.5, "b": "1024Mi", "c": "1.5Gi", "d": 2, "e": "1000m", "f": "2000", "g": "0.5Ki"});
    let objects = [
        with(service, "status", json!({"loadBalancer": {}})),
        with(in_app("Secret", "s"), "stringData", json!({"k": "hi"})),
        with(
            in_app("ResourceQuota", "q"),
            "spec",
            json!({"hard": amounts}),
        ),
        in_app("ServiceAccount", "default"),
    ];
    let amounts =
        json!({"a": "500m", "b": "1Gi", "c": "1536Mi", "d": "2", "e": "1", "f": "2k", "g": "512"});
    let expected = [
        with(
            in_app("ResourceQuota", "q"),
            "spec",
            json!({"hard": amounts}),
        ),
        with(in_app("Secret", "s"), "data", json!({"k": "aGk="})),
        with(
            in_app("Service", "s"),
            "spec",
            json!({"ports": [{"port": 1}]}),
        ),
    ];
    assert_eq!(
        manifests(&preview(&objects, &["--show-secrets"]).expect(0)),
        expected
    );
}

#[test]
fn every_error_is_listed() {
    let target = config_map("c", "git");
    let refused = [
        "/kind",
        "/apiVersion",
        "/status/x",
        "/metadata/name",
        "/metadata",
        "data",
    ];
    let mut patches: Vec<_> = refused
        .iter()
        .map(|path| set(path, json!({}))[0].take())
        .collect();
    patches.push(set("/data/k", "hunter2${MEMBER-CLUSTER-LABEL-KEY-absent}")[0].take());
    patches.push(set("/metadata/labels", json!({"replicas": 3}))[0].take());
    let objects = [
        override_of("o", &target, patches.into()),
        target,
        envelope("wrap", &[json!(1), namespace("n")]),
    ];
    let stderr = preview(&objects, &[]).expect(1).stderr;
    assert_eq!(
        stderr
            .lines()
            .filter(|line| line.starts_with("error:"))
            .count(),
        refused.len() + 4,
        "{stderr}"
    );
    assert_has(
        &stderr,
        &[
            "no label \"absent\" (on canary, north, south)",
            "key \"k0\"",
            "key \"k1\"",
            "\"replicas\" in metadata.labels",
        ],
    );
    assert!(!stderr.contains("hunter2"));
}

#[test]
fn doubtful_overrides_get_warnings_and_pass() {
    let widget =
        json!({"apiVersion": "x.io/v1", "kind": "Gadget", "metadata": {"name": "g"}, "size": 1});
    let wrapper = json!({"apiVersion": GROUP, "kind": "ClusterResourceEnvelope", "metadata": {"name": "e"}, "data": {"g": widget}});
    let mut for_nobody = override_of("nobody", &config_map("absent", ""), set("/a", 1));
    for_nobody["spec"]["policy"]["overrideRules"][0]["clusterSelector"] = Value::Null;
    let wipe = override_of(
        "wipe",
        &namespace("app"),
        set("/metadata/labels", json!({"a": "b"})),
    );
    let mut objects = vec![
        namespace("app"),
        config_map("big", &"x".repeat(700_000)),
        wrapper,
        override_of("size", &widget, set("/size", 2)),
        for_nobody,
        wipe,
    ];
    let ran = preview(&objects, &["--diff"]).expect(0);
    let warnings = [
        "wipes kubernetes.io/metadata.name",
        "rule 1 matches no cluster",
        "\"absent\") matches nothing",
        "unless the hub has the CRD",
        "800 KiB",
    ];
    assert_has(&ran.stderr, &warnings);
    assert!(!ran.stdout.contains("size: 2"));

    let spec = json!({"group": "x.io", "names": {"kind": "Gadget"}, "scope": "Cluster"});
    objects.push(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "gadgets.x.io"}, "spec": spec}));
    assert_has(
        &preview(&objects, &["--diff"]).expect(0).stdout,
        &["+size: 2"],
    );
}

#[test]
fn an_unknown_cluster_or_placement_is_bad_usage() {
    for flag in ["--cluster=absent", "--placement=absent"] {
        assert_has(
            &preview(&[namespace("app")], &[flag]).expect(2).stderr,
            &["\"absent\""],
        );
    }
}

#[test]
fn the_envelope_override_mode_is_that_of_the_overrides_or_else_both_are_shown() {
    let entry = config_map("c", "git");
    let wrapped = envelope("wrap", std::slice::from_ref(&entry));
    let on_envelope = override_of("old", &wrapped, set("/data/k0/data/k", "by envelope"));
    let on_entry = override_of("new", &entry, set("/data/k", "by entry"));
    for (overrides, flags, values, remark) in [
        (vec![], &[][..], &["git"][..], ""),
        (
            vec![on_envelope.clone()],
            &[],
            &["by envelope"],
            "wrapper, since the overrides are written for",
        ),
        (
            vec![on_entry.clone()],
            &[],
            &["by entry"],
            "entries, since the overrides are written for",
        ),
        (
            vec![on_entry.clone(), on_envelope.clone()],
            &[],
            &["by entry", "by envelope"],
            "so both are shown",
        ),
        (
            vec![on_entry.clone()],
            &["--envelope-overrides=wrapper"],
            &["git"],
            "",
        ),
    ] {
        let ran = preview(&[overrides, vec![wrapped.clone()]].concat(), flags).expect(0);
        assert_eq!(
            Vec::from_iter(
                manifests(&ran)
                    .iter()
                    .map(|shown| shown["data"]["k"].clone())
            ),
            values
        );
        assert_has(&ran.stderr, &[remark]);
        assert_eq!(
            ran.stderr.contains("--envelope-overrides"),
            !remark.is_empty(),
            "{}",
            ran.stderr
        );
    }

    // To rewrite an override for the newer KubeFleet takes it from the older one.
    let change = compare(
        &[on_envelope, wrapped.clone()],
        &[on_entry, wrapped],
        "text",
    )
    .expect(0)
    .stdout;
    assert_has(
        &change,
        &[
            "(under KubeFleet after v0.3.1)",
            "+  k: by entry",
            "(under KubeFleet up to v0.3.1)",
            "-  k: by envelope",
        ],
    );
}
