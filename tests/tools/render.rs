use super::*;

#[test]
fn it_gives_the_works_that_the_controller_wrote() {
    let case = shared().case(Scope::Namespaced);
    case.publish(
        0,
        &[
            vec![config_map("a", "1"), envelope("wrap", &[secret("eA==")])],
            vec![],
        ],
    );
    case.bind(json!({"applyStrategy": {}}));
    case.expect(IN_PROGRESS);
    let label = format!("{}={}", keys::PLACEMENT, case.name);
    let kubectl = |arguments: &[&str]| {
        output_of(
            shared()
                .command("kubectl")
                .unwrap()
                .args(arguments)
                .arg("-oyaml"),
            b"",
        )
        .expect(0)
        .stdout
    };
    let dump = [
        kubectl(&[
            "get",
            "resourcebindings,resourcesnapshots",
            "-A",
            "-l",
            &label,
        ]),
        kubectl(&["get", "memberclusters", &case.name]),
    ];

    let essentials = |work: &Value| {
        [
            "/spec",
            "/metadata/name",
            "/metadata/labels",
            "/metadata/annotations",
        ]
        .map(|at| work.pointer(at).cloned())
    };
    let as_json = cli_with(&["render", "-f", "-", "-o", "json"], dump.join("---\n"))
        .expect(0)
        .json();
    let items = as_json["items"].as_array().unwrap();
    assert_eq!(
        items.iter().map(essentials).collect::<Vec<_>>(),
        case.works().iter().map(essentials).collect::<Vec<_>>()
    );
    let as_yaml = cli_with(&["render", "-f", "-"], dump.join("---\n"))
        .expect(0)
        .stdout;
    assert_eq!(
        serde_saphyr::from_str_multiple::<Value, Vec<_>>(&as_yaml).unwrap(),
        *items
    );
}

#[test]
fn it_lists_the_bindings_that_fail_and_prints_the_rest() {
    let mut objects = example_hub();
    objects[1]["metadata"]["labels"] = json!({});
    objects.remove(0);
    let ran = cli_with(&["render", "-f", "-", "-o", "json"], list(&objects)).expect(1);
    assert_has(
        &ran.stderr,
        &[
            "tickets-canary: MemberCluster \"canary\" is not in the input",
            "tickets-north: on cluster north",
            "no label \"region\"",
        ],
    );
    assert_eq!(ran.json()["items"].as_array().unwrap().len(), 2);
}

#[test]
fn it_fills_in_kubefleets_defaults() {
    let mut objects = example_hub();
    objects
        .iter_mut()
        .filter(|object| object["kind"] == "ClusterResourceBinding")
        .for_each(|binding| {
            binding["spec"]["applyStrategy"] = json!({"whenToApply": null});
            binding["spec"]["clusterResourceOverrideSnapshots"] = Value::Null;
        });
    assert_eq!(
        rendered(&objects)[0]["spec"]["applyStrategy"],
        strategy("ClientSideApply")
    );
}

#[test]
fn it_lays_out_against_the_works_in_its_input() {
    let mut objects = example_hub();
    let snapshot = objects
        .iter_mut()
        .find(|object| object["kind"] == "ClusterResourceSnapshot")
        .unwrap();
    let resources = snapshot["spec"]["selectedResources"]
        .as_array()
        .unwrap()
        .clone();
    objects.extend(revision(
        "",
        "tickets",
        1,
        &[resources[1..].to_vec(), resources[..1].to_vec()],
    ));
    let bindings = objects
        .iter_mut()
        .filter(|object| object["kind"] == "ClusterResourceBinding");
    bindings
        .for_each(|binding| binding["spec"]["resourceSnapshotName"] = "tickets-1-snapshot".into());
    let works = rendered(&objects);
    assert_eq!(works[0]["spec"]["workload"], json!({}));
    assert_eq!(works[1]["metadata"]["annotations"][keys::DISPLACED], "1");
    let refused = cli_with(&["render", "--layout=kubefleet", "-f", "-"], list(&objects)).expect(1);
    assert_has(&refused.stderr, &["Namespace tickets would move"]);
}
