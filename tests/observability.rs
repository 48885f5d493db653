use crate::support::*;

#[test]
fn ready_comes_only_once_the_caches_are_in_sync() {
    let proxy = Proxy::start(shared()).unwrap();
    let held = proxy.add(Rule::new("GET", &["/works"], Fault::Hold));
    let mut generator = Generator::spawn(shared(), &proxy.kubeconfig, &["--shadow"]);
    held.wait_for_hits(1).unwrap();
    assert_eq!(
        ["/healthz", "/readyz"].map(|path| http_get(generator.port, path).unwrap().0),
        [200, 503]
    );
    assert_eq!(
        generator.metric("workgen_not_serving{reason=\"listing\"}"),
        1.0
    );
    drop(held);
    generator.wait_ready();
}

#[test]
fn the_log_the_readiness_and_a_metric_say_when_the_hub_is_out_of_reach() {
    let rig = Rig::start(&[]);
    let cut = rig.proxy.add(Rule::new("", &[], Fault::Cut));
    Case::on(&rig.hub, Scope::Cluster);
    rig.generator
        .wait_for_log("not serving: the hub is out of reach");
    assert_has(
        &readiness(rig.generator.port).unwrap_err().to_string(),
        &["out of reach"],
    );
    let series = [
        "workgen_ready",
        "workgen_not_serving{reason=\"hub_unreachable\"}",
    ];
    assert_eq!(
        series.map(|series| rig.generator.metric(series)),
        [0.0, 1.0]
    );
    drop(cut);
    rig.generator.wait_for_log("serving again");
    rig.settle();
}

#[test]
fn metrics_logs_and_events_tell_what_happened() {
    let mut rig = Rig::start(&["--log-format=json"]);
    let (healthy, broken) = (rig.case(Scope::Cluster), rig.case(Scope::Namespaced));
    let _conflict = healthy.fault("PUT", "/status", Fault::Answer(409), 1);
    healthy.place_available(&parts(&["a"]));
    rig.update(&healthy.work_path("work"), |work| {
        work["spec"]["workload"] = json!({})
    })
    .unwrap();
    broken.bind(json!({}));
    broken.expect(OVERRIDE_FAILED);
    for (series, value) in [
        ("workgen_leader", 1.0),
        ("workgen_ready", 1.0),
        ("workgen_build_info{version=", 1.0),
        ("workgen_conflicts_total", 1.0),
        ("workgen_passes_total{outcome=\"error\"}", 0.0),
        ("workgen_change_to_work_seconds_count", 1.0),
        ("workgen_mismatched_works", 1.0),
        ("workgen_cache_objects{kind=\"Work\"}", 1.0),
        ("workgen_watch_up", 8.0),
        (
            "workgen_api_requests_total{verb=\"create\",kind=\"Work\",code=\"201\"}",
            1.0,
        ),
        (
            "workgen_bindings{condition=\"Overridden\",status=\"False\",reason=\"OverriddenFailed\"}",
            1.0,
        ),
    ] {
        eventually(|| (series, rig.generator.metric(series)), (series, value));
    }
    assert!(
        !rig.generator.metrics().contains(&healthy.name),
        "labels are bounded"
    );

    eventually(|| broken.events(), ["Warning OverriddenFailed"]);
    let log = rig.generator.process.log();
    let lines: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let span = &lines
        .iter()
        .find(|line| line["reason"] == "OverriddenFailed")
        .unwrap()["span"];
    let delivered = lines
        .iter()
        .find(|line| line["message"] == "wrote the revision's Works")
        .unwrap();
    assert_eq!(
        (&delivered["revision"], &delivered["span"]["cluster"]),
        (&json!(master_name(&healthy.name, 0)), &json!(healthy.name))
    );
    let binding = format!("app/{}", broken.name);
    assert_eq!(
        *span,
        json!({"name": "pass", "binding": binding, "placement": broken.name, "cluster": broken.name})
    );

    eventually(|| healthy.events(), ["Warning WorkMismatch"]);
    let name = healthy.name.clone();
    rig.restart(&[]);
    eventually(|| rig.generator.requests("create", "Event"), 1.0);
    assert_eq!(
        Case::named(&rig, Scope::Cluster, &name).events(),
        ["Warning WorkMismatch"],
        "a restart repeats no Event"
    );
}
