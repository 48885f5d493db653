//! A hub that can't be served gets one clear message.

use crate::support::*;

const QUIET: [&str; 3] = [
    "run",
    "--metrics-bind-address=0",
    "--health-probe-bind-address=0",
];

fn only_line(kubeconfig: &std::path::Path) -> String {
    let ran =
        cli(&[&QUIET[..], &["--kubeconfig", kubeconfig.to_str().unwrap()]].concat()).expect(2);
    assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
    ran.stderr
}

#[test]
fn an_unreachable_hub() {
    let proxy = Proxy::start(shared()).unwrap();
    let _cut = proxy.add(Rule::new("", &[], Fault::Cut));
    assert_has(
        &only_line(&proxy.kubeconfig),
        &["can't reach the hub at http://127.0.0.1"],
    );
}

/// Runs a command once for each brief fault, which strikes twice at requests that have this text.
fn despite_brief_faults(hub: &Hub, text: &str, run: impl Fn(&Proxy)) {
    for fault in [Fault::Cut, Fault::Answer(503), Fault::Throttle(0)] {
        let proxy = Proxy::start(hub).unwrap();
        let rule = proxy.add(Rule::new("GET POST", &[text], fault).times(2));
        run(&proxy);
        assert_eq!(rule.hits().len(), 2, "{fault:?} at {text}");
    }
}

#[test]
fn a_brief_fault_is_no_unreachable_hub() {
    let rig = Rig::start(&[]);
    rig.case(Scope::Cluster).place_available(&parts(&["a"]));
    for text in ["/v1beta1 ", "selfsubjectaccessreviews"] {
        despite_brief_faults(&rig, text, |proxy| {
            drop(Generator::start(&rig, &proxy.kubeconfig, &["--shadow"]))
        });
    }
    for text in ["/v1beta1 ", "/works?", "/clusterresourcesnapshots/"] {
        despite_brief_faults(&rig, text, |proxy| {
            cli(&["audit", "--kubeconfig", proxy.kubeconfig.to_str().unwrap()]).expect(0);
        });
    }
}

#[test]
fn wrong_credentials_or_none() {
    assert_has(
        &only_line(&shared().kubeconfig_with_token("wrong").unwrap()),
        &["does not accept our credentials"],
    );
    assert_has(
        &only_line("absent".as_ref()),
        &["can't find a hub", "absent"],
    );
    assert_has(
        &cli_on(shared(), &[&QUIET[..], &["--context=elsewhere"]].concat())
            .expect(2)
            .stderr,
        &["elsewhere"],
    );
}

#[test]
fn missing_permissions() {
    let line = only_line(&shared().kubeconfig(User::Restricted).unwrap());
    assert_has(
        &line,
        &[
            "missing permissions",
            "update clusterresourcebindings/status",
            "leases in namespace default",
        ],
    );
}

#[test]
fn a_port_in_use() {
    let address = format!(
        "--metrics-bind-address=127.0.0.1:{}",
        shared().generator.port
    );
    assert_has(
        &cli_on(shared(), &["run", &address]).expect(2).stderr,
        &["can't listen on 127.0.0.1"],
    );
}

#[test]
fn a_missing_crd_is_named_but_the_namespaced_kinds_may_come_later() {
    let of_kinds = |kinds: &[&str]| {
        let mut definitions = crds().definitions();
        definitions.retain(|definition| {
            kinds
                .iter()
                .any(|kind| definition["spec"]["names"]["kind"] == *kind)
        });
        definitions
    };
    let most = [
        "ClusterResourceBinding",
        "ClusterResourceSnapshot",
        "ClusterResourceOverrideSnapshot",
        "MemberCluster",
    ];
    let hub = start_hub(Crds::Given(Vec::new()));
    assert_has(
        &only_line(&hub.kubeconfig(User::Generator).unwrap()),
        &["fleet-workgen crds"],
    );
    hub.install(&of_kinds(&most)).unwrap();
    let line = only_line(&hub.kubeconfig(User::Generator).unwrap());
    assert_has(
        &line,
        &["lacks the CRDs works.placement.kubernetes-fleet.io in"],
    );
    assert!(
        !line.contains("fleet-workgen crds"),
        "ours would replace KubeFleet's: {line}"
    );

    hub.install(&of_kinds(&["Work"])).unwrap();
    let rig = Rig::on(hub, &[]);
    rig.case(Scope::Cluster).place_available(&parts(&["a"]));

    rig.install(&of_kinds(&[
        "ResourceBinding",
        "ResourceSnapshot",
        "ResourceOverrideSnapshot",
    ]))
    .unwrap();
    rig.case(Scope::Namespaced).place_available(&parts(&["a"]));
}
