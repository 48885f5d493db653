//! `preview --hub`, on a hub where the test plays KubeFleet.

use workgen_api::PLACEMENT_GROUP;

use super::*;

pub(super) struct Shop {
    pub(super) rig: Rig,
    /// As they were applied: the namespace, a ConfigMap, a Secret, a claim, a Deployment and the placement.
    files: Vec<Value>,
}

const PLACEMENT: usize = 5;

fn as_in_a_snapshot(mut object: Value) -> Value {
    object.as_object_mut().unwrap().remove("status");
    let is_kept = |name: &String, _: &mut Value| {
        ["name", "namespace", "labels", "finalizers"].contains(&name.as_str())
    };
    object["metadata"].as_object_mut().unwrap().retain(is_kept);
    object
}

impl Shop {
    /// Two of three clusters have the placement, and the scheduler likes `north` less than `south`.
    pub(super) fn open() -> Self {
        let rig = Rig::start(&[]);
        let kinds = [
            ("ClusterResourcePlacement", "Cluster"),
            ("ResourceOverride", "Namespaced"),
        ];
        rig.install(&kinds.map(|(kind, scope)| crd(PLACEMENT_GROUP, kind, scope, "v1beta1")))
            .unwrap();
        let mut login = secret("");
        (login["data"], login["stringData"]) = (Value::Null, json!({"password": "hunter2"}));
        let web = with(
            &deployment("web:1"),
            "/spec/template/spec/containers/0/resources/limits/cpu",
            json!(0.5),
        );
        let placement = placement(
            None,
            whole_namespace(),
            json!({"placementType": "PickN", "numberOfClusters": 2}),
        );
        let files = vec![
            namespace("app"),
            with(&config_map("c", "1"), "/data/old", json!("x")),
            login,
            claim(),
            web,
            placement,
        ];
        let shop = Self { rig, files };
        shell(
            &shop.rig,
            &format!("kubectl apply -f {}", shop.saved(&shop.files)),
        )
        .expect(0);

        let selected = shop.files[..PLACEMENT]
            .iter()
            .map(|file| as_in_a_snapshot(shop.rig.get(&path_of(file)).unwrap()));
        revision("", "p", 0, &[selected.collect()])
            .iter()
            .for_each(|part| drop(shop.rig.create(part).unwrap()));
        shop.rig.add_cluster("canary", json!({})).unwrap();
        for (cluster, score) in [("north", 1), ("south", 2)] {
            shop.rig.add_cluster(cluster, json!({})).unwrap();
            let scores = json!({"affinityScore": score, "priorityScore": 0});
            let binding = with(
                &binding("", &format!("p-{cluster}"), "p", cluster),
                "/spec/clusterDecision/clusterScore",
                scores,
            );
            shop.rig
                .open_gate(&path_of(&shop.rig.create(&binding).unwrap()))
                .unwrap();
        }
        eventually(
            || {
                shop.rig
                    .list(&collection_path(Kind::Work, ""))
                    .unwrap()
                    .len()
            },
            2,
        );
        shop
    }

    pub(super) fn saved(&self, objects: &[Value]) -> String {
        let path = self.rig.folder().join(format!("{}.json", unique_name()));
        std::fs::write(&path, list(objects)).unwrap();
        path.to_str().unwrap().into()
    }

    pub(super) fn preview_as(&self, token: &str, objects: &[Value], flags: &[&str]) -> Ran {
        let kubeconfig = self.rig.kubeconfig_with_token(token).unwrap();
        cli_with(
            &[
                &[
                    "preview",
                    "--hub",
                    "--kubeconfig",
                    kubeconfig.to_str().unwrap(),
                    "-f",
                    "-",
                ],
                flags,
            ]
            .concat(),
            list(objects),
        )
    }

    pub(super) fn preview(&self, objects: &[Value], flags: &[&str]) -> Ran {
        cli_on(
            &self.rig,
            &[&["preview", "--hub", "-f", &self.saved(objects)], flags].concat(),
        )
    }

    fn placement_with(&self, path: &str, value: Value) -> [Value; 1] {
        [with(&self.files[PLACEMENT], path, value)]
    }
}

static SHOP: std::sync::LazyLock<Shop> = std::sync::LazyLock::new(Shop::open);

#[test]
fn only_what_changes_is_sent_and_only_as_a_dry_run() {
    let token = SHOP.rig.add_admin_account("default", "reviewer").unwrap();
    let writes = || {
        // The log is in order, so all before this request is in it once it is.
        let (client, marker) = (
            Client::new(&SHOP.rig.kubeconfig_with_token(&token).unwrap()).unwrap(),
            unique_name(),
        );
        client
            .find(&format!("/api/v1/namespaces/{marker}"))
            .unwrap();
        eventually(|| SHOP.rig.requests(&marker).unwrap().len(), 1);
        let requests = SHOP
            .rig
            .requests("serviceaccount:default:reviewer")
            .unwrap();
        let of_placements = requests
            .iter()
            .filter(|request| request.is_on_binding_or_work());
        of_placements.for_each(|request| assert_has(&request.uri, &["parent-CRP%3Dp"]));
        requests
            .into_iter()
            .filter(Request::is_write)
            .collect::<Vec<_>>()
    };
    eventually(
        || SHOP.preview_as(&token, &SHOP.files, &[]).stdout,
        "No cluster gets a change.\n",
    );
    assert!(writes().is_empty(), "{:?}", writes());

    let mut files = SHOP.files.clone();
    files[4]["spec"]["template"]["spec"]["containers"][0]["image"] = "web:2".into();
    files[1] = config_map("c", "1");
    files.push(config_map("new", "v"));
    let ran = SHOP.preview_as(&token, &files, &[]).expect(0);
    assert_has(
        &ran.stdout,
        &[
            "1 object added; 2 objects changed\n",
            "# placement p on north, south\n",
            "web:1 -> web:2",
            "-  old: x",
        ],
    );
    assert_eq!(ran.stderr, "");
    assert_eq!(writes().len(), 3);
    writes()
        .iter()
        .for_each(|write| assert_has(&write.uri, &["dryRun=All"]));
    assert_eq!(
        SHOP.rig.find(&path_of(&config_map("new", ""))).unwrap(),
        None
    );
}

#[test]
fn the_verdict_is_the_hubs() {
    let reselected = with(
        &SHOP.files[4],
        "/spec/selector/matchLabels/tier",
        json!("a"),
    );
    let homeless = with(
        &config_map("c", "v"),
        "/metadata/namespace",
        json!("nowhere"),
    );
    for (object, cause) in [
        (
            with(
                &reselected,
                "/spec/template/metadata/labels/tier",
                json!("a"),
            ),
            "field is immutable",
        ),
        (
            with(&config_map("other", "v"), "/dta", json!({})),
            "unknown field",
        ),
        (homeless, "it has no namespace nowhere"),
        (widget(), "it serves no Widget in x.io/v1"),
        (
            with(&SHOP.files[2], "/stringData/a key", json!("hunter2")),
            "the hub refuses it",
        ),
        (
            override_of("o", &config_map("c", ""), set("/absent/k", "v")),
            "does not exist",
        ),
    ] {
        let ran = SHOP.preview(&[object], &[]).expect(1);
        assert_has(&ran.stderr, &[cause, ".json:1: "]);
        assert!(
            !ran.stderr.contains("hunter2") && !ran.stdout.contains("DESTROYS"),
            "{ran:?}"
        );
    }
}

#[test]
fn the_schedulers_real_choice_is_the_base() {
    let fewer = SHOP.placement_with("/spec/policy/numberOfClusters", json!(1));
    let report = SHOP
        .preview(&fewer, &["--fail-on-data-loss", "-o", "json"])
        .expect(1)
        .json();
    assert_eq!(report["placements"][0]["lost"], json!(["north"]));
    assert_has(
        &report["dangers"].to_string(),
        &["PersistentVolumeClaim app/data is removed"],
    );
    let more = SHOP.placement_with("/spec/policy/numberOfClusters", json!(3));
    let report = SHOP
        .preview(&more, &["--fail-on-data-loss", "-o", "json"])
        .expect(0)
        .json();
    assert_eq!(report["placements"][0]["gained"], json!(["canary"]));
}

#[test]
fn only_what_left_the_base_is_removed() {
    let (base, kept) = (
        SHOP.saved(&SHOP.files),
        [&SHOP.files[..3], &SHOP.files[4..]].concat(),
    );
    assert_eq!(
        SHOP.preview(&kept, &[]).expect(0).stdout,
        "No cluster gets a change.\n"
    );
    let text = SHOP.preview(&kept, &["--base", &base]).expect(1).stdout;
    assert_has(
        &text,
        &[
            "DESTROYS DATA: PersistentVolumeClaim app/data is removed, with all that it holds (on north, south)",
        ],
    );
    assert_has(
        &SHOP
            .preview(&SHOP.files[..PLACEMENT], &["--base", &base])
            .expect(1)
            .stdout,
        &["a cluster loses placement p"],
    );
}

#[test]
fn the_layout_is_the_published_one_among_the_live_works() {
    let big = [config_map("big", &"x".repeat(818_900))];
    assert_eq!(
        SHOP.preview(&big, &["-o", "json"]).expect(0).json()["dangers"],
        json!([])
    );
    let refused = SHOP.preview(&big, &["--layout=kubefleet"]).expect(1);
    assert_has(
        &refused.stderr,
        &["PersistentVolumeClaim app/data would move from Work p-work to Work p-1"],
    );
    let unguarded = SHOP
        .preview(&big, &["--layout=kubefleet", "--guard-moves="])
        .expect(1);
    assert_has(
        &unguarded.stdout,
        &["DESTROYS DATA: PersistentVolumeClaim app/data is replaced"],
    );
}

#[test]
fn what_the_hub_cannot_be_asked_is_judged_offline_and_named() {
    let housed = with(&config_map("c", "v"), "/metadata/namespace", json!("annex"));
    let files = [
        namespace("annex"),
        housed,
        crd("x.io", "Widget", "Namespaced", "v1"),
        widget(),
    ];
    let report = SHOP.preview(&files, &["-o", "json"]).expect(0).json();
    let expected = json!([
        {"object": "ConfigMap annex/c", "reason": "the same change creates their namespace"},
        {"object": "Widget app/w", "reason": "the same change creates or alters their CRD"},
    ]);
    assert_eq!(report["offline"], expected);
    assert_eq!(
        report["placements"][0]["groups"][0]["changes"][0]["object"],
        "Widget app/w"
    );

    let token = SHOP.rig.add_account("default", "reader").unwrap();
    let kinds =
        "configmaps,namespaces,*.placement.kubernetes-fleet.io,*.cluster.kubernetes-fleet.io";
    let grant = format!(
        "kubectl create clusterrole reader --verb=get,list --resource='{kinds}' \
         && kubectl create clusterrolebinding reader --clusterrole=reader --serviceaccount=default:reader"
    );
    shell(&SHOP.rig, &grant).expect(0);
    eventually(
        || SHOP.preview_as(&token, &[config_map("c", "2")], &[]).code,
        0,
    );
    let ran = SHOP
        .preview_as(&token, &[config_map("c", "2")], &["--fail-on-data-loss"])
        .expect(0);
    assert_has(
        &ran.stderr,
        &[
            "as you may not write them: ConfigMap app/c",
            "taken to stay as they are",
        ],
    );
    assert_has(&ran.stdout, &["placement p: 1 object changed\n"]);
    SHOP.preview_as(
        &token,
        &[with(&config_map("c", ""), "/data/k", json!(2))],
        &[],
    )
    .expect(1);
}
