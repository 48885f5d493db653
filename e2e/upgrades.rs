//! After an upgrade, a rollback or a new install, the fence is whole.

use workgen_testhub::hub_agent::HubAgent;

use crate::{CHART, IMAGE, arguments_of, release::*, support::*};

const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";

fn a_rollback_brings_back_the_whole_release(versions: Versions) {
    let hub = hub_of(versions);
    let mut agent = HubAgent::start(&hub, binary()).unwrap();
    let case = served_by(&mut agent, &hub, Scope::Cluster);
    let is_shadow = || arguments_of(&hub.get(DEPLOYMENT).unwrap()).contains(&"--shadow".into());
    let expect_whole = || {
        assert!(!is_shadow());
        let _pod = start_pod(&hub);
        wait_for_answers(&agent, &case, PAUSED);
        assert_eq!(hub.list(POLICIES).unwrap().len(), 4);
    };
    helm(
        &hub,
        &[
            "install",
            "fleet-workgen",
            CHART,
            IMAGE,
            "--set=mode=shadow",
        ],
    );
    upgrade(&hub, "mode=active");
    for values in ["mode=shadow", "layout=kubefleet", "fence.enabled=false"] {
        upgrade(&hub, values);
        helm(&hub, &["rollback", "fleet-workgen"]);
        expect_whole();
    }
    // No pod ever gets ready here, so the wait fails.
    let failing = [
        "upgrade",
        "fleet-workgen",
        CHART,
        "--reuse-values",
        "--set=mode=shadow",
        "--atomic",
        "--timeout=2s",
    ];
    try_helm(&hub, &failing).expect(1);
    expect_whole();

    helm(&hub, &["rollback", "fleet-workgen", "1"]);
    assert!(is_shadow());
    wait_for_answers(&agent, &case, OPEN);
    helm(&hub, &["rollback", "fleet-workgen", "2"]);
    expect_whole();
}

#[test]
fn helm_3_rolls_back() {
    a_rollback_brings_back_the_whole_release(Versions::Oldest);
}

#[test]
fn helm_4_rolls_back() {
    a_rollback_brings_back_the_whole_release(Versions::Newest);
}

#[test]
fn what_an_uninstall_leaves_does_not_stop_an_install_elsewhere() {
    for versions in [Versions::Oldest, Versions::Newest] {
        let hub = hub_with(HubOptions {
            crds: Crds::Given(Vec::new()),
            versions,
            ..Default::default()
        });
        let install = [
            "upgrade",
            "--install",
            "fleet-workgen",
            CHART,
            IMAGE,
            "--set=crds.install=true",
        ];
        helm(&hub, &install);
        helm(&hub, &["uninstall", "fleet-workgen"]);
        let elsewhere = [
            &install[..],
            &["--namespace=fleet-other", "--create-namespace"],
        ]
        .concat();
        let guard_in = |notes: String| {
            notes
                .split("binding ")
                .nth(1)
                .unwrap()
                .lines()
                .next()
                .unwrap()
                .to_owned()
        };
        let guard = guard_in(helm(&hub, &elsewhere));
        assert_eq!(hub.list(POLICIES).unwrap().len(), 5);

        // The new guard keeps its name when the old one goes.
        shell(
            &hub,
            "kubectl delete validatingadmissionpolicy,validatingadmissionpolicybinding fleet-workgen-displaced",
        )
        .expect(0);
        assert_eq!(guard_in(helm(&hub, &elsewhere)), guard);
        hub.get(&format!("{POLICIES}/{guard}")).unwrap();
    }
}

#[test]
fn helm_4_rolls_back_from_cert_managers_certificate() {
    let hub = hub_of(Versions::Newest);
    let crd = |kind: &str| {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.cert-manager.io")},
            "spec": {
                "group": "cert-manager.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        })
    };
    hub.install(&["Issuer", "Certificate"].map(crd)).unwrap();
    helm(&hub, &["install", "fleet-workgen", CHART, IMAGE]);
    upgrade(&hub, "fence.pause.certManager.enabled=true");
    let webhooks = || {
        hub.list(WEBHOOK.trim_end_matches("/fleet-workgen-pause"))
            .unwrap()
    };
    let injected =
        json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Y2E="}]);
    hub.patch(
        &format!("{WEBHOOK}-issued?fieldManager=cert-manager-cainjector"),
        &injected,
    )
    .unwrap();

    helm(&hub, &["rollback", "fleet-workgen"]);
    assert_eq!(webhooks().len(), 1);
    assert_has(
        &cli_on(&hub, &["audit"]).stdout,
        &["generator: blocked and paused"],
    );
}

#[test]
fn pods_never_overlap_where_the_chart_cannot_see_the_old_ones() {
    assert_eq!(
        crate::of_kind(&crate::rendered(&[]), "Deployment")["spec"]["strategy"],
        json!({"type": "Recreate"})
    );
}

#[test]
fn two_pods_overlap_only_if_they_share_a_lease() {
    for versions in [Versions::Oldest, Versions::Newest] {
        let hub = hub_of(versions);
        helm(
            &hub,
            &[
                "install",
                "fleet-workgen",
                CHART,
                IMAGE,
                "--set=replicaCount=1",
            ],
        );
        for (values, strategy) in [
            ("leaderElection.enabled=false", "Recreate"),
            ("leaderElection.enabled=true", "Recreate"),
            ("logLevel=debug", "RollingUpdate"),
            ("leaderElection.namespace=app", "Recreate"),
        ] {
            upgrade(&hub, values);
            assert_eq!(
                hub.get(DEPLOYMENT).unwrap()["spec"]["strategy"]["type"],
                strategy,
                "{values}"
            );
        }
    }
}
