//! Taking over from a generator that keeps running.

use workgen_testhub::hub_agent::{self, Attempt, HubAgent};

use crate::{CHART, IMAGE, release::*, support::*};

fn identities(case: &Case) -> Vec<[Value; 2]> {
    case.works()
        .iter()
        .map(|work| ["uid", "generation"].map(|field| work["metadata"][field].clone()))
        .collect()
}

/// The generator's writes of one sweep, made while ours is frozen so that each of them is tried.
fn sweep_alone(agent: &mut HubAgent, ours: &mut Generator, change: impl FnOnce()) -> Vec<Attempt> {
    ours.process.signal("STOP").unwrap();
    change();
    let attempts = agent.sweep().unwrap();
    ours.process.signal("CONT").unwrap();
    attempts
}

fn each_allowed_write_passes(agent: &HubAgent, case: &Case) {
    let mut work = case.work("work");
    for finalizers in [json!([keys::FINALIZER]), json!([])] {
        work["metadata"]["finalizers"] = finalizers;
        assert!(
            agent.write("update work", &work).unwrap().landed,
            "a member that leaves needs this"
        );
        work = case.work("work");
    }
    let released = agent.release_works(&case.name).unwrap();
    assert!(
        released.iter().all(|attempt| attempt.code == 200),
        "and this, once its agent has removed the finalizers"
    );
    work["metadata"]["labels"]["other"] = "label".into();
    assert_eq!(agent.write("update work", &work).unwrap().code, 422);
    assert_eq!(
        agent.write("update status", &case.binding()).unwrap().code,
        200,
        "an unchanged status"
    );
    let generation = case.binding()["metadata"]["generation"].as_i64().unwrap();
    agent
        .client
        .roll(
            &case.path(),
            json!({"schedulingPolicySnapshotName": "next"}),
        )
        .unwrap();
    assert_eq!(
        case.expect(AVAILABLE)["status"]["conditions"][0]["observedGeneration"],
        generation + 1
    );
}

fn take_over_and_hand_back(versions: Versions) {
    let hub = hub_of(versions);
    let mut agent = HubAgent::start(&hub, binary()).unwrap();
    let old = served_by(&mut agent, &hub, Scope::Cluster);
    let before = identities(&old);
    let audit = || cli_on(&hub, &["audit"]).expect(0).stdout;
    assert_has(
        &audit(),
        &[
            "Last writer: hubagent on 1 binding",
            "generator: not blocked",
        ],
    );

    let (mut ours, notes) = deploy(&hub, "install", &[ALONE, "--set=fence.pause.enabled=false"]);
    assert_has(
        &notes,
        &[
            "A fence keeps",
            "The pause is off",
            "every ServiceAccount but",
        ],
    );
    wait_for_answers(&agent, &old, DENIED);
    eventually(
        || audit().contains("Last writer: fleet-workgen on 1 binding"),
        true,
    );
    assert_has(
        &audit(),
        &[
            "generator: blocked, but not paused",
            "stops every ServiceAccount but",
        ],
    );

    let mut attempts = Vec::new();
    for case in [Scope::Cluster, Scope::Namespaced].map(|scope| Case::on(&hub, scope)) {
        case.publish(0, &parts(&["a", "b"]));
        attempts.extend(sweep_alone(&mut agent, &mut ours, || case.bind(json!({}))));
        case.expect(IN_PROGRESS);
        attempts.extend(sweep_alone(&mut agent, &mut ours, || {
            case.roll_out(1, &parts(&["c"]))
        }));
        let racing = agent.run_during(|| {
            case.expect(IN_PROGRESS);
            case.switch("ServerSideApply");
            case.expect(IN_PROGRESS);
            case.report(Report::Available);
            case.expect(AVAILABLE);
        });
        attempts.extend(racing.unwrap());
        each_allowed_write_passes(&agent, &case);
        attempts.extend(sweep_alone(&mut agent, &mut ours, || {
            hub.delete(&case.path()).unwrap();
            hub.delete(&case.work_path("work")).unwrap();
        }));
        eventually(|| case.is_gone(), true);
    }
    // A write that lost a race never reached admission.
    attempts.retain(|attempt| ![404, 409].contains(&attempt.code));
    let mut outcomes: Vec<_> = attempts
        .iter()
        .map(|attempt| (attempt.what, attempt.code, attempt.landed))
        .collect();
    outcomes.sort_unstable();
    outcomes.dedup();
    let expected = [
        ("add finalizer", 200, true),
        ("create work", 422, false),
        ("delete work", 422, false),
        ("remove finalizer", 422, false),
        ("update status", 422, false),
        ("update work", 422, false),
    ];
    assert_eq!(outcomes, expected);
    for denied in attempts.iter().filter(|attempt| attempt.code == 422) {
        assert_has(
            &denied.message,
            &[
                "This denial is expected",
                "one hub has one writer",
                "fence.exempt",
            ],
        );
    }
    assert_eq!(ours.metric("workgen_second_writer_changes_total"), 0.0);

    drop(ours);
    let (_shadow, notes) = deploy(&hub, "upgrade", &["--reuse-values", "--set=mode=shadow"]);
    assert_has(&notes, &["No fence stands", "restart the hub agent"]);
    wait_for_answers(&agent, &old, OPEN);
    upgrade(&hub, "mode=active");
    wait_for_answers(&agent, &old, DENIED);
    helm(&hub, &["uninstall", "fleet-workgen"]);
    wait_for_answers(&agent, &old, OPEN);

    let mut restarted = HubAgent::start(&hub, binary()).unwrap();
    let landed: Vec<_> = restarted
        .sweep()
        .unwrap()
        .iter()
        .map(|attempt| (attempt.what, attempt.landed))
        .collect();
    assert_eq!(
        (landed, identities(&old)),
        (vec![("update status", true)], before)
    );
    old.roll_out(1, &parts(&["c", "d"]));
    restarted.sweep().unwrap();
    assert_eq!(old.values(), ["d", "c"]);
}

#[test]
fn the_policies_alone_stop_it_on_the_newest_kubernetes() {
    take_over_and_hand_back(Versions::Newest);
}

#[test]
fn the_policies_alone_stop_it_on_the_oldest_kubernetes() {
    take_over_and_hand_back(Versions::Oldest);
}

#[test]
fn without_the_fence_it_is_reported_until_an_upgrade_brings_one() {
    let hub = hub_of(Versions::Newest);
    let mut agent = HubAgent::start(&hub, binary()).unwrap();
    let (ours, notes) = deploy(&hub, "install", &["--set=fence.enabled=false"]);
    assert_has(&notes, &["The fence is turned off"]);
    let case = Case::on(&hub, Scope::Namespaced);
    case.place_available(&parts(&["a"]));
    agent.sweep().unwrap();
    eventually(|| case.events(), ["Warning SecondWriter"]);
    ours.wait_for_log(hub_agent::FIELD_MANAGER);
    assert_eq!(ours.metric("workgen_second_writer_changes_total"), 1.0);
    eventually(|| cli_on(&hub, &["audit"]).code, 1);
    assert_has(
        &cli_on(&hub, &["audit"]).stdout,
        &[
            "not blocked",
            r#"Second writer: the field manager "hubagent""#,
        ],
    );

    upgrade(&hub, "fence.enabled=true");
    wait_for_answers(&agent, &case, DENIED);
    eventually(|| cli_on(&hub, &["audit"]).code, 0);
}

#[test]
fn it_stops_every_service_account_that_is_not_exempt() {
    let hub = hub_of(Versions::Newest);
    let values = "--set=fence.exempt={system:serviceaccount:backup:velero},fence.users={generator}";
    let (_ours, _) = deploy(&hub, "install", &[ALONE, values]);
    let case = Case::on(&hub, Scope::Cluster);
    case.place_available(&parts(&["a"]));
    let mut agent = HubAgent::start(&hub, binary()).unwrap();
    let account = |namespace, name| {
        hub.kubeconfig_with_token(&hub.add_admin_account(namespace, name).unwrap())
            .unwrap()
    };
    for (kubeconfig, answers) in [
        (account("kube-system", "collector"), OPEN),
        (account("backup", "velero"), OPEN),
        (hub.kubeconfig(User::Admin).unwrap(), OPEN),
        (hub.kubeconfig(User::Generator).unwrap(), PAUSED),
        (account("elsewhere", "prod-hub-agent-sa"), PAUSED),
    ] {
        agent.client = Client::new(&kubeconfig).unwrap();
        wait_for_answers(&agent, &case, answers);
    }

    let repair = json!({"metadata": {"annotations": {keys::STAMP_SNAPSHOT: keys::REPAIR}}});
    agent
        .client
        .patch(&case.work_path("work"), &repair)
        .expect("a pipeline's account may ask for a repair");
    let unbound = agent
        .client
        .create(&object(
            Kind::Work,
            &case.member_namespace(),
            "by-hand",
            json!({}),
        ))
        .unwrap();
    let claim = json!({"metadata": {"labels": {keys::OWNER_NAME: case.name}}});
    agent
        .client
        .patch(&path_of(&unbound), &claim)
        .expect_err("it would become the binding's");
    agent.client.delete(&path_of(&unbound)).unwrap();
}

#[test]
fn an_install_gives_the_fence_that_a_template_does_and_lists_no_deployment() {
    let hub = hub_of(Versions::Newest);
    let fence_in = |manifest: &str| {
        let mut objects: Vec<Value> = serde_saphyr::from_str_multiple(manifest).unwrap();
        objects.retain(|object| object["apiVersion"] == "admissionregistration.k8s.io/v1");
        // Each rendering has its own certificate.
        objects
            .iter_mut()
            .filter_map(|object| object.pointer_mut("/webhooks/0/clientConfig/caBundle"))
            .for_each(|ca| drop(ca.take()));
        objects
    };
    let mut install = hub.command("helm").unwrap();
    install
        .env("KUBECONFIG", hub.kubeconfig(User::Generator).unwrap())
        .current_dir(repository());
    output_of(
        install.args(["install", "fleet-workgen", CHART, IMAGE, "-n", NAMESPACE]),
        b"",
    )
    .expect(0);
    let installed = fence_in(&helm(&hub, &["get", "manifest", "fleet-workgen"]));
    assert_eq!(installed.len(), 9);
    assert_eq!(
        installed,
        fence_in(&crate::template(&[IMAGE, "-n", NAMESPACE]).expect(0).stdout)
    );
    let on_deployments: Vec<_> = hub
        .requests("/deployments")
        .unwrap()
        .iter()
        .map(Request::brief)
        .collect();
    assert!(
        !on_deployments.is_empty()
            && on_deployments
                .iter()
                .all(|brief| !brief.starts_with("list")),
        "{on_deployments:?}"
    );
}

#[test]
fn only_the_lease_of_the_release_that_holds_the_fence_counts() {
    let hub = hub_of(Versions::Newest);
    let (ours, _) = deploy(&hub, "install", &["--set=maxWorkBytes=1234567"]);
    eventually(|| ours.is_leader(), true);
    let mut forged = hub
        .get("/apis/coordination.k8s.io/v1/namespaces/fleet-system/leases/fleet-workgen")
        .unwrap();
    let annotations = json!({keys::SETTINGS: r#"{"maxWorkBytes":7}"#});
    forged["metadata"] =
        json!({"name": "fleet-workgen", "namespace": "app", "annotations": annotations});
    forged["spec"]["renewTime"] = "2999-01-01T00:00:00.000000Z".into();
    hub.create(&forged).unwrap();
    for user in [User::Admin, User::Restricted] {
        let kubeconfig = hub.kubeconfig(user).unwrap();
        assert_has(
            &cli(&["dump", "--kubeconfig", kubeconfig.to_str().unwrap()])
                .expect(0)
                .stdout,
            &["maxWorkBytes: 1234567"],
        );
    }

    upgrade(&hub, "fence.enabled=false");
    assert_has(
        &cli_on(&hub, &["audit"]).expect(2).stderr,
        &["app and fleet-system", "--leader-election-namespace"],
    );
    assert_has(
        &cli_on(&hub, &["dump", "--leader-election-namespace=app"])
            .expect(0)
            .stdout,
        &["maxWorkBytes: 7\n"],
    );
}

#[test]
fn a_server_too_old_for_the_fence_refuses_an_install_beside_a_hub_agent() {
    // It reports 1.29 to Helm, and serves no admission policies.
    let hub = hub_of(Versions::Newest);
    let proxy = Proxy::start(&hub).unwrap();
    let version = r#"{"major": "1", "minor": "29", "gitVersion": "v1.29.0"}"#;
    let _old = [
        proxy.add(Rule::new("GET", &["/version"], Fault::Reply(version))),
        proxy.add(Rule::new(
            "GET",
            &["/apis/admissionregistration.k8s.io/v1"],
            Fault::Reply("{}"),
        )),
    ];
    let install = |values: &str| {
        let mut helm = hub.command("helm").unwrap();
        helm.env("KUBECONFIG", &proxy.kubeconfig)
            .current_dir(repository());
        output_of(
            helm.args([
                "install",
                "fleet-workgen",
                CHART,
                IMAGE,
                "--dry-run=server",
                "--set",
                values,
            ]),
            b"",
        )
    };
    assert_has(
        &install("mode=active").expect(0).stdout,
        &["No fence is installed, since it needs Kubernetes 1.30"],
    );
    hub.install(&[placement_crd(false)]).unwrap();
    // Helm keeps what it has discovered.
    std::fs::remove_dir_all(hub.folder().join(".kube")).ok();
    assert_has(
        &install("mode=active").expect(1).stderr,
        &[
            "KubeFleet is installed here",
            "v1.29.0",
            "fence.enabled=false",
        ],
    );
    install("fence.enabled=false").expect(0);
    install("mode=shadow").expect(0);
}

#[test]
fn after_an_uninstall_it_cannot_destroy_displaced_objects() {
    let hub = hub_of(Versions::Newest);
    let mut agent = HubAgent::start(&hub, binary()).unwrap();
    let (ours, notes) = deploy(&hub, "install", &[ALONE]);
    let [plain, marked] = [(); 2].map(|()| Case::on(&hub, Scope::Cluster));
    let object = |name, value| config_map(name, value);
    for case in [&plain, &marked] {
        case.place_available(&[
            vec![object("a", "1"), object("b", "1")],
            vec![object("c", "1")],
        ]);
    }
    // The master keeps b from its new envelope, and the part's Work stays for c.
    marked.roll_out(
        1,
        &[vec![
            object("a", "2"),
            envelope("wrap", &[object("b", "2")]),
            object("c", "2"),
        ]],
    );
    marked.expect(IN_PROGRESS);
    drop(ours);
    upgrade(&hub, "mode=shadow");
    helm(&hub, &["uninstall", "fleet-workgen"]);
    wait_for_answers(&agent, &plain, OPEN);

    let held = || marked.works();
    let before = held();
    // The envelope's Work holds no displaced object, and would be deleted too.
    marked.roll_out(2, &[["a", "b", "c"].map(|name| object(name, "3")).into()]);
    plain.roll_out(1, &parts(&["served"]));
    let attempts = agent.sweep().unwrap();
    let denied: Vec<_> = attempts
        .iter()
        .filter(|attempt| attempt.code == 422)
        .collect();
    assert_eq!(
        denied
            .iter()
            .map(|attempt| attempt.what)
            .collect::<Vec<_>>(),
        ["update work", "delete work", "delete work"]
    );
    assert_eq!((held(), plain.values()), (before, vec!["served".into()]));
    let mut leaving = marked.work("0");
    leaving["metadata"]["finalizers"] = json!([keys::FINALIZER]);
    assert!(agent.write("update work", &leaving).unwrap().landed);
    marked.pin(&marked.work_path("0"), false);
    let mut record = marked.work("0");
    record["metadata"] = json!({"name": "record", "namespace": marked.member_namespace()});
    record["metadata"]["annotations"] = json!({keys::HAND_OVER: "{}", keys::ELSEWHERE: ""});
    let mut record = hub.create(&record).unwrap();
    record["spec"]["applyStrategy"] = json!({"type": "ServerSideApply"});
    assert_eq!(
        agent.write("update work", &record).unwrap().code,
        422,
        "a record must never apply anything"
    );
    hub.delete(&path_of(&record)).unwrap();

    // The way that the message describes.
    assert_has(
        &denied[0].message,
        &["layout=kubefleet", "audit --hand-back"],
    );
    cli_on(&hub, &["audit", "--hand-back"]).expect(1);
    // The policy that is left exempts only the first install's ServiceAccount.
    let later = Client::new(
        &hub.kubeconfig_with_token(&hub.add_admin_account("app", "later").unwrap())
            .unwrap(),
    )
    .unwrap();
    let mut emptied = marked.work("0");
    emptied["spec"]["workload"] = json!({});
    let precondition = json!({"dryRun": ["All"], "preconditions": {"resourceVersion": emptied["metadata"]["resourceVersion"]}});
    let code = |method, query: &str, body| {
        later
            .request(method, &(marked.work_path("0") + query), body)
            .unwrap()
            .code
    };
    assert_eq!(
        code(
            "PUT",
            "?dryRun=All&fieldManager=fleet-workgen",
            Some(&emptied)
        ),
        200
    );
    assert_eq!(code("DELETE", "", Some(&precondition)), 200);
    assert_eq!(code("PUT", "?dryRun=All", Some(&emptied)), 422);
    let (_ours, _) = deploy(&hub, "install", &[ALONE, "--set=layout=kubefleet"]);
    marked.expect(IN_PROGRESS);
    let mut member = member::Member::new(&marked.name);
    let is_record = |work: &Value| work["metadata"]["annotations"][keys::HAND_OVER].is_string();
    eventually(
        || member.sync(&hub).is_ok() && marked.works().iter().any(is_record),
        true,
    );
    eventually(
        || {
            member
                .sync(&hub)
                .map(|()| cli_on(&hub, &["audit", "--hand-back"]).code)
                .unwrap()
        },
        0,
    );
    assert_eq!(
        member.objects.values().map(|object| object.uid).max(),
        Some(3)
    );
    let (_, removal) = denied[0].message.split_once("kubectl ").unwrap();
    assert_has(&notes, &[removal]);
    output_of(
        hub.command("kubectl").unwrap().args(removal.split(' ')),
        b"",
    )
    .expect(0);
}
