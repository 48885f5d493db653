//! KubeFleet's own answers, from the folder that `WORKGEN_SHARED` names.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "these are tests"
)]

mod support;

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use support::*;

fn shared_path(path: &str) -> PathBuf {
    PathBuf::from(
        std::env::var_os("WORKGEN_SHARED")
            .expect("WORKGEN_SHARED names the folder of recorded answers"),
    )
    .join(path)
}

fn fleet(part: &str) -> String {
    shared_path("recorded/fleet")
        .join(part)
        .to_str()
        .unwrap()
        .into()
}

fn kubefleet_crds() -> Crds {
    Crds::from_path(&shared_path("kubefleet-crds")).unwrap()
}

/// A hub that holds the objects as they were recorded, before any generator starts.
fn hub_with<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Hub {
    let hub = start_hub(kubefleet_crds());
    let (mut seen, mut namespaces) = (HashSet::new(), HashSet::new());
    for object in objects
        .into_iter()
        .filter(|object| seen.insert(path_of(object)))
    {
        let member = (object["kind"] == "MemberCluster")
            .then(|| keys::member_namespace(object["metadata"]["name"].as_str().unwrap()));
        for name in member
            .as_deref()
            .into_iter()
            .chain(object["metadata"]["namespace"].as_str())
        {
            if namespaces.insert(name.to_owned()) {
                hub.ensure(&namespace(name)).unwrap();
            }
        }
        hub.restore(object).unwrap();
    }
    hub
}

fn is_binding(object: &&Value) -> bool {
    object["kind"]
        .as_str()
        .unwrap()
        .ends_with("ResourceBinding")
}

fn stored(hub: &Hub, recorded: &Value) -> Value {
    hub.get(&path_of(recorded).replace("/v1/", "/v1beta1/"))
        .unwrap()
}

fn our_conditions(binding: &Value) -> Vec<Value> {
    let conditions = binding["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|c| c["type"] != "RolloutStarted");
    let current =
        conditions.filter(|c| c["observedGeneration"] == binding["metadata"]["generation"]);
    current
        .map(|c| json!({"type": c["type"], "status": c["status"], "reason": c["reason"]}))
        .collect()
}

fn assert_same_lists(ours: &Value, theirs: &Value, name: &Value) {
    for list in ["failedPlacements", "driftedPlacements", "diffedPlacements"] {
        let entries = |status: &Value| status[list].as_array().cloned().unwrap_or_default();
        let key = |e: &Value| {
            ["group", "version", "kind", "namespace", "name"]
                .map(|f| e[f].as_str().unwrap_or(""))
                .join("/")
        };
        let (mut ours, mut theirs) = (entries(ours), entries(theirs));
        assert!(ours.is_sorted_by_key(key), "{name}");
        [&mut ours, &mut theirs]
            .into_iter()
            .for_each(|entries| entries.sort_by_key(Value::to_string));
        assert_eq!(ours, theirs, "{name} {list}");
    }
}

fn essentials<'a>(works: impl IntoIterator<Item = &'a Value>) -> Vec<Value> {
    let essential = |work: &Value| {
        let m = &work["metadata"];
        json!([
            m["namespace"],
            m["name"],
            m["labels"],
            m["annotations"],
            work["spec"]
        ])
    };
    let mut works: Vec<_> = works.into_iter().map(essential).collect();
    works.sort_by_key(Value::to_string);
    works
}

fn work_writes(rig: &Rig, sentinel: &str) -> usize {
    rig.requests("/works")
        .unwrap()
        .iter()
        .filter(|r| r.is_write() && !r.object_ref.namespace.starts_with(sentinel))
        .count()
}

fn run_cases(file: &str, count: usize, flags: &[&str]) -> (Rig, Vec<Value>) {
    let lines = std::fs::read_to_string(shared_path("recorded").join(file)).unwrap();
    let cases: Vec<Value> = lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(cases.len() >= count);
    let rig = Rig::on(
        hub_with(
            cases
                .iter()
                .flat_map(|case| case["objects"].as_array().unwrap()),
        ),
        flags,
    );
    rig.settle();
    (rig, cases)
}

fn binding_of(case: &Value) -> &Value {
    case["objects"]
        .as_array()
        .unwrap()
        .iter()
        .find(is_binding)
        .unwrap()
}

#[test]
fn every_rendering_is_kubefleets_live_and_offline() {
    check_renderings("render.jsonl", 140, &[]);
}

#[test]
fn with_wrapper_every_rendering_is_that_of_kubefleet_v0_3_1() {
    let mut rig = check_renderings(
        "render-wrapper.jsonl",
        45,
        &["--envelope-overrides=wrapper"],
    );
    let works = essentials(&rig.list(&collection_path(Kind::Work, "")).unwrap());
    rig.restart(&["--on-mismatch=repair"]);
    rig.settle();
    let now = essentials(&rig.list(&collection_path(Kind::Work, "")).unwrap());
    assert!(
        works.iter().all(|work| now.contains(work)),
        "without the flag, no Work is rewritten or deleted"
    );
}

fn check_renderings(file: &str, count: usize, flags: &[&str]) -> Rig {
    let (rig, cases) = run_cases(file, count, flags);
    let works = rig.list(&collection_path(Kind::Work, "")).unwrap();
    for case in &cases {
        let (name, expected, binding) = (
            &case["name"],
            &case["expected"],
            stored(&rig, binding_of(case)),
        );
        assert_eq!(
            json!(
                our_conditions(&binding)
                    .into_iter()
                    .take(2)
                    .collect::<Vec<_>>()
            ),
            expected["conditions"],
            "{name}"
        );
        let own = works.iter().filter(|work| {
            work["metadata"]["labels"][keys::OWNER_NAME] == binding["metadata"]["name"]
        });
        let wanted = essentials(expected["works"].as_array().into_iter().flatten());
        if expected["refusedByServer"] != true {
            assert_eq!(essentials(own), wanted, "{name}");
            let list = json!({"apiVersion": "v1", "kind": "List", "items": case["objects"]});
            let offline = cli_with(
                &[&["render", "-f", "-", "-o", "json"], flags].concat(),
                list.to_string(),
            )
            .expect(wanted.is_empty().into());
            assert_eq!(
                essentials(offline.json()["items"].as_array().unwrap()),
                wanted,
                "{name}"
            );
        }
    }
    cli_on(&rig, &[&["audit", "--diff"], flags].concat()).expect(0);
    rig
}

#[test]
fn every_summary_is_kubefleets() {
    let (rig, cases) = run_cases("summary.jsonl", 84, &[]);
    for case in &cases {
        let binding = stored(&rig, binding_of(case));
        assert_eq!(
            json!(our_conditions(&binding)),
            case["expected"]["conditions"],
            "{}",
            case["name"]
        );
        assert_same_lists(&binding["status"], &case["expected"], &case["name"]);
    }
    assert_eq!(work_writes(&rig, "fleet-member-t0"), 0);
}

#[test]
fn taking_over_the_fleet_rewrites_no_work() {
    let objects = read_documents(fleet("hub").as_ref()).unwrap();
    let hub = hub_with(&objects);
    cli_on(&hub, &["audit"]).expect(0);
    let rig = Rig::on(hub, &[]);
    rig.settle();
    assert_eq!(work_writes(&rig, "fleet-member-t0"), 0);
    let bindings: Vec<_> = objects.iter().filter(is_binding).collect();
    assert_eq!(bindings.len(), 23);
    for recorded in bindings {
        let (binding, name) = (stored(&rig, recorded), &recorded["metadata"]["name"]);
        let message = |binding| find_condition(binding, "Overridden").unwrap()["message"].clone();
        assert_ne!(
            message(&binding),
            message(recorded),
            "{name} was not served"
        );
        assert_eq!(our_conditions(&binding), our_conditions(recorded), "{name}");
        assert_same_lists(&binding["status"], &recorded["status"], name);
    }
}

#[test]
fn render_gives_the_fleets_works() {
    let ran = cli(&["render", "-f", &fleet("hub"), "-o", "json"]).expect(1);
    let recorded = read_documents(fleet("hub/works.yaml").as_ref()).unwrap();
    assert_eq!(recorded.len(), 30);
    assert_eq!(
        essentials(ran.json()["items"].as_array().unwrap()),
        essentials(&recorded)
    );
    assert_only_billing_on_staging_fails(&ran);
}

fn assert_only_billing_on_staging_fails(ran: &Ran) {
    let errors: Vec<_> = ran
        .stderr
        .lines()
        .filter(|line| line.starts_with("error:"))
        .collect();
    assert_eq!(errors.len(), 1, "{errors:#?}");
    assert_has(
        errors[0],
        &["billing", "staging", "no label \"cost-center\""],
    );
}

#[test]
fn audit_finds_nothing_in_the_fleet() {
    assert_eq!(
        cli(&["audit", "-f", &fleet("hub"), "-o", "json"])
            .expect(0)
            .json()["findings"],
        json!([])
    );
}

#[test]
fn preview_of_the_fleets_git_fails_only_for_billing() {
    // That hub ran without webhooks, which refuse one of its overrides.
    let ran = cli(&["preview", "-f", &fleet("git"), "--no-webhooks"]).expect(1);
    assert_only_billing_on_staging_fails(&ran);
    assert_has(&ran.stderr, &["forgot-scope", "widget-size", "tune-0a"]);
    cli(&[
        "preview",
        "-f",
        &fleet("git"),
        "--placement",
        "defaults",
        "--strict",
    ])
    .expect(0);
}

#[test]
fn preview_with_defaults_gives_the_manifests_of_the_fleets_works() {
    let flags = ["--show-defaults", "--show-secrets", "-o", "json"];
    let report = cli(&[&["preview", "-f", &fleet("git")][..], &flags].concat())
        .expect(1)
        .json();
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut compared = 0;
    for work in read_documents(fleet("hub/works.yaml").as_ref()).unwrap() {
        let (metadata, placements) = (&work["metadata"], list(&report["placements"]));
        let cluster = json!(
            metadata["namespace"]
                .as_str()
                .unwrap()
                .trim_start_matches("fleet-member-")
        );
        let placement = placements
            .iter()
            .find(|each| each["name"] == metadata["labels"][keys::PLACEMENT])
            .unwrap();
        let group = list(&placement["groups"])
            .into_iter()
            .find(|group| list(&group["clusters"]).contains(&cluster))
            .unwrap();
        // One is held at an older revision. In the other, a second snapshot of an override has changed their order.
        let has_history =
            placement["name"] == "worker" && cluster == "prod-us" || placement["name"] == "layered";
        for manifest in list(&work["spec"]["workload"]["manifests"])
            .iter()
            .filter(|_| group["fails"] == false && !has_history)
        {
            assert!(
                list(&group["manifests"]).contains(manifest),
                "{cluster}: {manifest}"
            );
            compared += 1;
        }
    }
    assert!(compared > 60, "{compared}");
}

#[test]
fn preview_gives_kubefleets_verdict_on_each_file_and_folder() {
    let entries = |folder: PathBuf| {
        std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
    };
    let cases: Vec<_> = entries(shared_path("recorded/preview"))
        .flat_map(entries)
        .collect();
    assert_eq!(cases.len(), 30);
    for case in cases {
        let clusters = shared_path("recorded/preview/clusters.yaml");
        // It has a Pod, which only a hub that runs workloads takes.
        let flags: &[_] = if case.ends_with("never-placed.yaml") {
            &["--enable-workload"]
        } else {
            &[]
        };
        let ran = cli(&[
            &[
                "preview",
                "-f",
                clusters.to_str().unwrap(),
                case.to_str().unwrap(),
            ],
            flags,
        ]
        .concat());
        let respelling = [
            ("comment-tight", "put a space"),
            ("escape-quote", "without a backslash"),
            ("flow-dash", "in quotes"),
        ];
        match (
            respelling
                .iter()
                .find(|(name, _)| case.file_stem().unwrap() == *name),
            std::fs::read_to_string(&case),
        ) {
            // The parser refuses what kubectl takes here, so the error says how to respell it.
            (Some((_, advice)), _) => assert_has(&ran.expect(2).stderr, &[advice]),
            (None, Ok(text)) => drop(ran.expect(text["# exit ".len()..][..1].parse().unwrap())),
            (None, Err(_)) => assert_eq!(
                ran.expect(0).stderr.matches("warning:").count(),
                1,
                "{case:?}"
            ),
        }
    }
}

#[test]
fn preview_gives_the_verdict_of_kubefleets_webhooks() {
    let lines = std::fs::read_to_string(shared_path("recorded/verdicts.jsonl")).unwrap();
    let cases: Vec<Value> = lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(cases.len(), 20);
    let list =
        |objects: &Value| json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let (clusters, base) = (
        shared_path("recorded/preview/clusters.yaml"),
        tempfile::NamedTempFile::new().unwrap(),
    );
    for case in cases {
        std::fs::write(&base, list(&case["base"])).unwrap();
        let arguments = [
            "preview",
            "-f",
            clusters.to_str().unwrap(),
            "-",
            "--base",
            base.path().to_str().unwrap(),
        ];
        let ran = cli_with(
            &arguments[..if case["base"].is_null() { 4 } else { 6 }],
            list(&case["objects"]),
        );
        assert_eq!(
            ran.code,
            i32::from(case["refused"] == true),
            "{}: {ran:?}",
            case["name"]
        );
    }
}

/// The `# check:` line of a case, which has its arguments and the patterns of its result.
fn check_of(path: &Path) -> Value {
    let text = std::fs::read_to_string(if path.is_dir() {
        path.join("new.yaml")
    } else {
        path.into()
    })
    .unwrap();
    serde_json::from_str(
        text.lines()
            .find_map(|line| line.strip_prefix("# check: "))
            .unwrap_or("null"),
    )
    .unwrap()
}

fn run_check(path: &Path, check: &Value, more: &[&str]) {
    let mut command = std::process::Command::new(binary());
    command
        .args(check["args"].as_str().unwrap().split(' '))
        .args(more);
    let ran = output_of(command.current_dir(path.parent().unwrap()).env_clear(), b"");
    assert!(
        check["exit"]
            .as_i64()
            .map_or(ran.code < 2, |code| code == i64::from(ran.code)),
        "{path:?}: {ran:?}"
    );
    let both = format!("{}{}", ran.stdout, ran.stderr);
    for (field, text) in [
        ("out", &ran.stdout),
        ("err", &ran.stderr),
        ("any", &both),
        ("no", &both),
    ] {
        for pattern in check[field].as_array().into_iter().flatten() {
            let is_found = regex::Regex::new(pattern.as_str().unwrap())
                .unwrap()
                .is_match(text);
            assert_eq!(
                is_found,
                field != "no",
                "{path:?}, {field} {pattern}: {ran:?}"
            );
        }
    }
}

fn cases_in(folder: &str) -> Vec<(PathBuf, Value)> {
    let paths = std::fs::read_dir(shared_path(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .map(|path| (path.clone(), check_of(&path)))
        .filter(|(_, check)| !check.is_null())
        .collect()
}

#[test]
fn each_recorded_change_gets_its_right_result() {
    for (folder, count, more) in [
        ("recorded/changes", 17, GATE_AS_RECORDED),
        ("recorded/consequences", 10, &[]),
    ] {
        let cases = cases_in(folder);
        assert_eq!(cases.len(), count);
        for (path, check) in cases {
            let arguments = check["args"].as_str().unwrap();
            let is_left_open =
                arguments.contains("--base") && !arguments.contains("--fail-on-data-loss");
            run_check(&path, &check, if is_left_open { more } else { &[] });
        }
    }
}

/// These were recorded as a job that only comments would see them.
const GATE_AS_RECORDED: &[&str] = &["--fail-on-data-loss=false"];

#[test]
fn each_recorded_consequence_shows_on_a_hub_too() {
    let rig = Rig::on(start_hub(kubefleet_crds()), &[]);
    let mut crds = ["kubefleet-crds", "rollout-crds"]
        .map(|folder| read_documents(&shared_path(folder)).unwrap())
        .concat();
    crds.retain(|crd| {
        Kind::GENERATORS
            .iter()
            .all(|kind| crd["spec"]["names"]["kind"] != kind.name())
    });
    rig.install(&crds).unwrap();
    let unrecorded = [
        ("ClusterResourcePlacementEviction", "evictions"),
        ("ClusterStagedUpdateStrategy", "strategies"),
    ];
    rig.install(&unrecorded.map(|(kind, plural)| {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let mut crd = placement_crd(true);
        crd["metadata"]["name"] = format!("{plural}.{}", workgen_api::PLACEMENT_GROUP).into();
        crd["spec"]["names"] = json!({"kind": kind, "plural": plural});
        crd["spec"]["versions"][0]["schema"] = schema;
        crd
    }))
    .unwrap();
    let kubeconfig = rig.kubeconfig(User::Admin).unwrap();
    for (path, check) in cases_in("recorded/consequences") {
        let old = path.join("old.yaml").display().to_string();
        shell(&rig, &format!("kubectl apply -f {old}")).expect(0);
        // The test plays KubeFleet, which would make this revision of the files and bind both clusters.
        let flags = ["--show-defaults", "--show-secrets", "-o", "json"];
        let placed = cli(&[&["preview", "-f", &old], &flags[..]].concat())
            .expect(0)
            .json()["placements"][0]
            .take();
        let name = placed["name"].as_str().unwrap();
        let manifests = placed["groups"][0]["manifests"].as_array().unwrap().clone();
        rig.create(&revision("", name, 0, &[manifests])[0]).unwrap();
        for cluster in ["east", "west"] {
            rig.ensure(&namespace(&keys::member_namespace(cluster)))
                .unwrap();
            let binding = path_of(
                &rig.create(&binding("", &format!("{name}-{cluster}"), name, cluster))
                    .unwrap(),
            );
            rig.open_gate(&binding).unwrap();
            eventually(|| reasons(&rig.get(&binding).unwrap()), IN_PROGRESS);
        }
        run_check(
            &path,
            &check,
            &["--hub", "--kubeconfig", kubeconfig.to_str().unwrap()],
        );
    }
}

#[test]
fn explain_names_the_fleets_true_causes() {
    let explain = |arguments: &[&str]| {
        cli(&[&["explain", "-f", &fleet("hub")], arguments].concat())
            .expect(0)
            .stdout
    };
    let overview = explain(&[]);
    for (placement, cause) in [
        ("billing", &["staging", "no label \"cost-center\""][..]),
        ("monitoring", &["prod-us", "NotTakenOver"]),
        (
            "widgets",
            &["staging", "Widget main", "no matches for kind"],
        ),
        (
            "worker",
            &[
                "prod-eu",
                "Deployment worker/worker",
                "ManifestNotAvailableYet",
            ],
        ),
    ] {
        assert_has(&explain(&[placement]), cause);
        assert_has(
            overview
                .lines()
                .find(|line| line.starts_with(placement))
                .unwrap(),
            &cause[..2],
        );
    }
    assert_has(
        &explain(&["worker", "--cluster", "prod-us"]),
        &["worker-0-snapshot", "prod-eu"],
    );
    assert_has(
        &explain(&["api", "-n", "team-a", "--cluster", "staging"]),
        &["forgot-scope", "scope"],
    );
    assert_has(
        &explain(&["widgets", "--cluster", "prod-eu"]),
        &["widget-size", "CRD"],
    );
}

#[test]
fn explain_gives_the_truth_of_each_state() {
    let truths: [(&str, &[&str], &str, &[&str]); 13] = [
        (
            "agent-down",
            &["pay-ns"],
            "degraded",
            &["west", "no heartbeat for 5m"],
        ),
        (
            "badov-pending",
            &["badov"],
            "degraded",
            &["next rollout will fail", "badov/o-0"],
        ),
        (
            "cluster-filter",
            &["badov", "--cluster", "west"],
            "failed",
            &["waits for east (override failed)"],
        ),
        (
            "evicted",
            &["evict", "--cluster", "west"],
            "",
            &["taint", "drain"],
        ),
        (
            "member-left",
            &["stall"],
            "rolling out",
            &["on east: Deployment stall/web"],
        ),
        (
            "never-available",
            &["never"],
            "rolling out",
            &[
                "Blocker: not available",
                "Deployment never/web",
                "(for 21m)",
            ],
        ),
        (
            "nosched",
            &["nosched"],
            "degraded",
            &["no cluster", "env In (production)"],
        ),
        (
            "pickn-deadlock",
            &["pickn"],
            "stuck",
            &[
                "can never start",
                "wants 3 clusters and has 2",
                "maxUnavailable",
            ],
        ),
        (
            "runfail",
            &["runfail"],
            "failed",
            &[
                "runfail-run1 failed for good",
                "not placed in any stage",
                "west",
            ],
        ),
        (
            "staged",
            &["staged"],
            "waiting",
            &["staged-run1 waits for the approval staged-run1-after-canary"],
        ),
        (
            "typo",
            &["typo"],
            "degraded",
            &["zero objects", "Namespace tpyo"],
        ),
        (
            "typokind",
            &["typokind"],
            "failed",
            &["invalid", "Namespaces"],
        ),
        (
            "work-edited",
            &["shop"],
            "degraded",
            &["mismatch on east", "shop-work"],
        ),
    ];
    for (dump, target, state, cause) in truths {
        let path = shared_path(&format!("recorded/states/{dump}.yaml"));
        let explain = |format| {
            cli(&[
                &["explain", "-f", path.to_str().unwrap(), "-o", format],
                target,
            ]
            .concat())
            .expect(0)
        };
        let (text, report) = (explain("text").stdout, explain("json").json());
        let blocker = text
            .lines()
            .find(|line| line.starts_with("Blocker:"))
            .unwrap();
        assert_has(blocker, &[cause, &["(for "]].concat());
        assert!(
            state.is_empty() || report["state"] == state,
            "{dump}: {text}"
        );
        assert!(report["issues"][0]["since"].is_string(), "{dump}: {report}");
    }
}

#[test]
fn the_printed_command_starts_a_stopped_run_on_a_live_hub() {
    let hub = start_hub(kubefleet_crds());
    for crds in [
        "rollout-crds",
        "kubefleet-crds/placement.kubernetes-fleet.io_clusterresourceplacements.yaml",
    ] {
        hub.install(&read_documents(&shared_path(crds)).unwrap())
            .unwrap();
    }
    let objects = read_documents(&shared_path("recorded/states/staged.yaml")).unwrap();
    // The run has a copy of its strategy, whose own CRD is not recorded.
    for mut object in objects
        .into_iter()
        .filter(|object| object["kind"] != "ClusterStagedUpdateStrategy")
    {
        if object["kind"] == "ClusterStagedUpdateRun" {
            object["spec"]["state"] = "Stop".into();
        }
        object["metadata"]["namespace"]
            .as_str()
            .inspect(|name| hub.ensure(&namespace(name)).unwrap());
        if Kind::of(
            object["apiVersion"].as_str().unwrap(),
            object["kind"].as_str().unwrap(),
        )
        .is_some_and(Kind::is_generators)
        {
            hub.restore(&object).unwrap();
            continue;
        }
        object["metadata"]["resourceVersion"] = Value::Null;
        hub.create(&object).unwrap();
        if let Some(status) = object.get("status") {
            hub.update(&format!("{}/status", path_of(&object)), |stored| {
                stored["status"] = status.clone()
            })
            .unwrap();
        }
    }
    let issue = || {
        cli_on(&hub, &["explain", "staged", "-o", "json"])
            .expect(0)
            .json()["issues"][0]
            .take()
    };
    assert_has(
        issue()["cause"].as_str().unwrap(),
        &["staged-run1 is stopped"],
    );
    shell(&hub, issue()["next"].as_str().unwrap()).expect(0);
    assert_has(
        issue()["next"].as_str().unwrap(),
        &[
            "kubectl fleet approve clusterapprovalrequest",
            "--name staged-run1-after-canary",
        ],
    );
}

/// Types, required fields, defaults and choices, by path.
fn outline(schema: &Value, path: &str, into: &mut Vec<String>) {
    // We leave these open on purpose.
    if ["propertySelector", "propertySorter", "MemberCluster.status"]
        .iter()
        .any(|open| path.ends_with(open))
    {
        return;
    }
    let sorted = |list: &Value| {
        list.as_array().map(|list| {
            list.iter()
                .map(Value::to_string)
                .collect::<std::collections::BTreeSet<_>>()
        })
    };
    let facts = ["type", "default", "maxItems", "minItems"].map(|fact| &schema[fact]);
    into.push(format!(
        "{path} {} {:?} {:?}",
        json!(facts),
        sorted(&schema["required"]),
        sorted(&schema["enum"])
    ));
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        outline(property, &format!("{path}.{name}"), into);
    }
    schema
        .get("items")
        .inspect(|items| outline(items, &format!("{path}[]"), into));
}

#[test]
fn our_crds_have_kubefleets_shape() {
    let describe = |crds: Crds| {
        let mut lines = Vec::new();
        for crd in crds.definitions() {
            let spec = &crd["spec"];
            let version = spec["versions"]
                .as_array()
                .unwrap()
                .iter()
                .find(|version| version["name"] == "v1beta1")
                .unwrap();
            lines.push(format!(
                "{} {} {}",
                spec["names"],
                spec["scope"],
                version["subresources"].get("status").is_some()
            ));
            outline(
                &version["schema"]["openAPIV3Schema"],
                spec["names"]["kind"].as_str().unwrap(),
                &mut lines,
            );
        }
        lines.into_iter().collect::<std::collections::BTreeSet<_>>()
    };
    let (ours, theirs) = (describe(Crds::Ours), describe(kubefleet_crds()));
    assert_eq!(
        ours.symmetric_difference(&theirs).collect::<Vec<_>>(),
        [""; 0]
    );
}
