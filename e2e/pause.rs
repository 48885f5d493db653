//! The webhook that puts KubeFleet's generator to sleep.

use std::time::Duration;

use workgen_testhub::{hub_agent::HubAgent, network::TlsClient};

use crate::{CHART, IMAGE, release::*, support::*, template};

fn answers(ours: &Generator, answer: &str) -> f64 {
    ours.metric(&format!(
        "workgen_pause_answers_total{{answer=\"{answer}\"}}"
    ))
}

fn its_workers_sleep_and_nobody_else_does(versions: Versions) {
    let hub = hub_of(versions);
    let mut agent = HubAgent::start(&hub, binary()).unwrap();
    let old = served_by(&mut agent, &hub, Scope::Cluster);
    let (ours, notes) = deploy(&hub, "install", &[ALONE]);
    assert_has(&notes, &["The pause stands"]);
    wait_for_answers(&agent, &old, PAUSED);
    assert_has(
        &cli_on(&hub, &["audit"]).stdout,
        &["generator: blocked and paused"],
    );
    assert!(
        !may(&hub, "update mutatingwebhookconfigurations")
            && !may(&hub, "patch mutatingwebhookconfigurations")
    );

    let cases =
        [Scope::Cluster, Scope::Namespaced, Scope::Namespaced].map(|scope| Case::on(&hub, scope));
    cases
        .iter()
        .for_each(|case| drop(case.place_available(&parts(&["a"]))));
    let before = answers(&ours, "paused");
    let mut restarted = HubAgent::start(&hub, binary()).unwrap();
    restarted.workers = 3;
    let attempts = restarted.sweep().unwrap();
    let told: Vec<_> = attempts
        .iter()
        .map(|attempt| (attempt.what, attempt.code, attempt.retry_after))
        .collect();
    assert_eq!(
        told,
        [("update status", 429, Some(Duration::from_secs(600))); 3]
    );
    assert_eq!(answers(&ours, "paused") - before, 3.0);

    // The rollout controller is the same user. Its write from a stale cache has other conditions than the stored ones.
    let case = &cases[2];
    let stale = case.binding();
    case.publish(1, &parts(&["b"]));
    agent
        .client
        .roll(
            &case.path(),
            json!({"resourceSnapshotName": master_name(&case.name, 1)}),
        )
        .unwrap();
    case.expect(IN_PROGRESS);
    let conflict = agent.write("update status", &stale).unwrap();
    assert_eq!((conflict.code, conflict.retry_after), (409, None));
    hub.update(&(case.path() + "/status"), |binding| {
        binding["status"]["conditions"][1]["message"] = "".into()
    })
    .unwrap();
    assert_eq!(
        (answers(&ours, "paused") - before, answers(&ours, "allowed")),
        (3.0, 0.0)
    );
    assert!(restarted.sweep().unwrap().is_empty());
}

#[test]
fn it_stands_on_the_newest_kubernetes() {
    its_workers_sleep_and_nobody_else_does(Versions::Newest);
}

#[test]
fn it_stands_on_the_oldest_kubernetes() {
    its_workers_sleep_and_nobody_else_does(Versions::Oldest);
}

#[test]
fn the_fence_holds_while_it_is_slow_untrusted_or_down() {
    let hub = hub_of(Versions::Newest);
    let mut agent = HubAgent::start(&hub, binary()).unwrap();
    let case = served_by(&mut agent, &hub, Scope::Namespaced);
    let (mut ours, _) = deploy(&hub, "install", &[ALONE]);
    let set = |field: &str, value: Value| {
        let patch =
            json!([{"op": "replace", "path": format!("/webhooks/0/{field}"), "value": value}]);
        hub.patch(WEBHOOK, &patch).unwrap();
    };
    let expect = |codes| {
        wait_for_answers(&agent, &case, codes);
        agent
            .client
            .roll(
                &case.path(),
                json!({"schedulingPolicySnapshotName": unique_name()}),
            )
            .unwrap();
    };
    set("timeoutSeconds", 1.into());
    expect(PAUSED);
    ours.process.signal("STOP").unwrap();
    expect(DENIED);
    ours.process.signal("CONT").unwrap();
    expect(PAUSED);

    let trusted = hub.get(WEBHOOK).unwrap()["webhooks"][0]["clientConfig"]["caBundle"].take();
    let another = crate::rendered(&[]);
    set(
        "clientConfig/caBundle",
        crate::of_kind(&another, "Secret")["data"]["ca.crt"].clone(),
    );
    expect(DENIED);
    eventually(|| answers(&ours, "handshake_failed") > 0.0, true);
    set("clientConfig/caBundle", "".into());
    assert_has(&cli_on(&hub, &["audit"]).stdout, &["the pause is broken"]);
    set("clientConfig/caBundle", trusted);
    expect(PAUSED);
    case.expect(AVAILABLE);

    ours.process.kill();
    expect(DENIED);
    let labels = json!({"kubernetes.io/service-name": "fleet-workgen-pause"});
    let metadata = json!({"name": "none", "namespace": NAMESPACE, "labels": labels});
    let slice = json!({"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": metadata, "addressType": "IPv4"});
    hub.create(&slice).unwrap();
    assert_has(
        &cli_on(&hub, &["audit"]).stdout,
        &["not paused, since no pod"],
    );
}

/// Argo CD renders without a cluster to look at, so each rendering has a new certificate.
#[test]
fn a_new_certificate_is_taken_up_without_a_restart() {
    let hub = hub_of(Versions::Newest);
    let mut agent = HubAgent::start(&hub, binary()).unwrap();
    let case = served_by(&mut agent, &hub, Scope::Cluster);
    let sync = || {
        let manifest = template(&[IMAGE, "--namespace", NAMESPACE])
            .expect(0)
            .stdout;
        output_of(
            hub.command("kubectl").unwrap().args(["apply", "-f", "-"]),
            manifest.as_bytes(),
        )
        .expect(0);
    };
    sync();
    let pod = start_pod(&hub);
    wait_for_answers(&agent, &case, PAUSED);
    sync();
    wait_for_answers(&agent, &case, DENIED);
    pod.remount(&hub).unwrap();
    wait_for_answers(&agent, &case, PAUSED);
    assert_eq!(hub.get(DEPLOYMENT).unwrap()["metadata"]["generation"], 1);

    // Told to ignore differences, it leaves the webhook's CA and only makes a deleted Secret anew.
    let pause = || cli_on(&hub, &["audit", "-o", "json"]).json()["fence"]["pause"].take();
    assert_eq!(pause(), "standing");
    hub.delete("/api/v1/namespaces/fleet-system/secrets/fleet-workgen-pause")
        .unwrap();
    assert_eq!(pause(), "untrusted");
    hub.create(crate::of_kind(
        &crate::rendered(&["--namespace", NAMESPACE]),
        "Secret",
    ))
    .unwrap();
    assert_eq!(pause(), "untrusted");
}

#[test]
fn the_chart_keeps_its_certificate_or_takes_yours() {
    let hub = hub_of(Versions::Oldest);
    let mut agent = HubAgent::start(&hub, binary()).unwrap();
    let case = served_by(&mut agent, &hub, Scope::Cluster);
    let secret = || {
        hub.get("/api/v1/namespaces/fleet-system/secrets/fleet-workgen-pause")
            .unwrap()
    };
    helm(&hub, &["install", "fleet-workgen", CHART, IMAGE]);
    let mut made = secret();
    upgrade(&hub, "logLevel=debug");
    assert_eq!(secret(), made);

    made["metadata"] = json!({"name": "mine", "namespace": NAMESPACE});
    hub.create(&made).unwrap();
    upgrade(&hub, "fence.pause.secretName=mine");
    let _pod = start_pod(&hub);
    wait_for_answers(&agent, &case, PAUSED);
}

#[test]
fn bad_requests_are_refused_and_hold_up_nothing() {
    let hub = hub_of(Versions::Newest);
    let (port, folder) = (free_port().unwrap(), tempfile::tempdir().unwrap());
    let address = format!("--webhook-bind-address=127.0.0.1:{port}");
    assert_has(
        &cli(&["run", &address]).expect(2).stderr,
        &["--webhook-cert-dir"],
    );
    let certificates = format!("--webhook-cert-dir={}", folder.path().display());
    let kubeconfig = hub.kubeconfig(User::Generator).unwrap();
    let ours = Generator::start(
        &hub,
        &kubeconfig,
        &["--leader-elect=true", &address, &certificates],
    );
    ours.wait_for_log("can't use the pause's certificate");
    for name in ["tls.crt", "tls.key"] {
        std::fs::copy(hub.folder().join(name), folder.path().join(name)).unwrap();
    }
    let post = |length: usize, body: &str| {
        let mut client = TlsClient::connect(port, &hub.folder().join("tls.crt")).unwrap();
        client
            .send(&format!(
                "POST / HTTP/1.1\r\nHost: pause\r\nContent-Length: {length}\r\n\r\n{body}"
            ))
            .unwrap();
        client
    };
    assert_eq!(post(1 << 30, "").status().unwrap(), 413);
    // Half a renewal leaves the last pair in use.
    std::fs::write(folder.path().join("tls.key"), "broken").unwrap();
    assert_eq!(post(2, "{]").status().unwrap(), 400);

    let mut stalled: Vec<_> = (0..20).map(|_| post(6 << 20, "{")).collect();
    let renewed = || {
        hub.list("/apis/coordination.k8s.io/v1/namespaces/default/leases")
            .unwrap()
    };
    let before = renewed();
    readiness(ours.port).unwrap();
    Case::on(&hub, Scope::Cluster).place(&parts(&["a"]));
    eventually(|| renewed() != before, true);
    assert!(
        stalled
            .iter_mut()
            .all(|client| client.status().unwrap() == 408)
    );
    assert_eq!(answers(&ours, "bad_request"), 22.0);
}
