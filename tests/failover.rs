use crate::support::*;

pub const ELECTED: &[&str] = &["--leader-elect=true"];
/// For a test that waits for a Lease to run out.
pub const SHORT_LEASE: &[&str] = &[
    "--leader-elect=true",
    "--leader-elect-lease-duration=4s",
    "--leader-elect-renew-deadline=3s",
    "--leader-elect-retry-period=200ms",
];
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases/fleet-workgen";

/// A leader in the rig, and a standby behind a proxy of its own.
pub fn with_standby() -> (Rig, Generator, Proxy) {
    with_standby_of(ELECTED)
}

pub fn with_standby_of(flags: &[&str]) -> (Rig, Generator, Proxy) {
    let rig = Rig::start(flags);
    eventually(|| rig.generator.is_leader(), true);
    let proxy = Proxy::start(&rig).unwrap();
    let standby = Generator::start(&rig, &proxy.kubeconfig, flags);
    standby.wait_for_log("standing by");
    (rig, standby, proxy)
}

#[test]
fn sigterm_finishes_the_pass_and_hands_over_to_warm_caches() {
    let (mut rig, standby, _proxy) = with_standby();
    assert_eq!(rig.get(LEASE).unwrap()["spec"]["leaseDurationSeconds"], 15);
    let case = Case::on(&rig.hub, Scope::Cluster);
    let held = rig.proxy.add(Rule::new("POST", &["/works"], Fault::Hold));
    case.publish(0, &parts(&["a"]));
    case.bind(json!({}));
    held.wait_for_hits(1).unwrap();
    rig.generator.process.signal("TERM").unwrap();
    drop(held);
    assert!(rig.generator.process.wait().unwrap().success());
    assert_eq!(case.reasons(), IN_PROGRESS);
    assert_eq!(standby.requests("update", "ClusterResourceBinding"), 0.0);
    let holder = rig.hub.get(LEASE).unwrap()["spec"]["holderIdentity"].clone();
    assert!(
        holder
            .as_str()
            .is_none_or(|holder| !rig.generator.process.log().contains(holder)),
        "the Lease was released"
    );

    case.report(Report::Available);
    case.expect(AVAILABLE);
    assert_eq!(standby.requests("list", "MemberCluster"), 1.0);
}

#[test]
fn a_new_leader_never_acts_on_caches_that_lack_the_last_ones_writes() {
    let (mut rig, standby, proxy) = with_standby();
    let case = Case::on(&rig.hub, Scope::Cluster);
    case.place_available(&parts(&["a"]));
    eventually(
        || standby.metric("workgen_bindings{condition=\"Available\",status=\"True\""),
        1.0,
    );
    let _behind = proxy.add(Rule::new("WATCH", &["bindings"], Fault::Hold));
    case.roll_out(1, &parts(&["b", "c"]));
    case.expect(IN_PROGRESS);
    eventually(
        || standby.metric("workgen_cache_objects{kind=\"Work\""),
        2.0,
    );
    let works = case.works();

    rig.generator.process.signal("TERM").unwrap();
    eventually(
        || standby.metric("workgen_passes_total") > 0.0 && standby.is_idle().unwrap(),
        true,
    );
    assert_eq!(case.works(), works);
}

#[test]
fn a_leader_stands_by_once_another_has_its_lease() {
    let rig = Rig::start(&[ELECTED, &["--leader-elect-retry-period=100ms"]].concat());
    eventually(|| rig.generator.is_leader(), true);
    rig.patch(
        LEASE,
        &json!({"spec": {"holderIdentity": "other", "leaseDurationSeconds": 3600}}),
    )
    .unwrap();
    rig.generator.wait_for_log("lost the Lease");
    rig.generator.wait_for_log("standing by");
    eventually(|| rig.generator.is_leader(), false);
    readiness(rig.generator.port).unwrap();
}

#[test]
fn renewals_never_queue_behind_the_rate_limit() {
    let hub = empty_hub();
    let cases: Vec<_> = (0..16).map(|_| Case::on(&hub, Scope::Cluster)).collect();
    let flags = [
        "run",
        "--qps=1",
        "--burst=10",
        "--health-probe-bind-address=0",
    ]
    .map(String::from);
    let port = free_port().unwrap();
    let arguments = [
        &flags[..],
        &[format!("--metrics-bind-address=127.0.0.1:{port}")],
    ]
    .concat();
    let generator = Generator::with_arguments(
        &hub,
        &hub.kubeconfig(User::Generator).unwrap(),
        &arguments,
        port,
    );
    generator.wait_for_log("leading");
    cases.iter().for_each(|case| case.bind(json!({})));
    let renewals = || generator.requests("update", "Lease");
    let before = renewals();
    eventually(|| renewals() >= before + 3.0, true);
    assert!(
        !generator.is_idle().unwrap(),
        "the passes are still throttled"
    );
    assert!(
        !generator.process.log().contains("Lease"),
        "{}",
        generator.process.log()
    );
}

#[test]
fn flags_set_the_leases_times() {
    let times = [
        "--leader-elect-lease-duration=1m",
        "--leader-elect-renew-deadline=40s",
        "--leader-elect-retry-period=50ms",
    ];
    let rig = Rig::start(&[ELECTED, &times].concat());
    // At the default period, so many renewals would outlast the wait.
    eventually(|| rig.generator.requests("update", "Lease") > 70.0, true);
    assert_eq!(rig.get(LEASE).unwrap()["spec"]["leaseDurationSeconds"], 60);
    assert_has(
        &cli(&["run", "--leader-elect-renew-deadline=15s"])
            .expect(2)
            .stderr,
        &["must be longer than"],
    );
}
