use crate::{
    CHART, IMAGE, arguments_of, of_kind, offline_helm, rendered, support::*, template,
    template_with,
};

fn kinds(objects: &[Value]) -> Vec<&str> {
    let mut kinds: Vec<_> = objects
        .iter()
        .map(|object| object["kind"].as_str().unwrap())
        .collect();
    kinds.sort_unstable();
    kinds
}

#[test]
fn the_extras_are_off_by_default() {
    let expected = [
        "ClusterRole",
        "ClusterRole",
        "ClusterRoleBinding",
        "ClusterRoleBinding",
        "Deployment",
        "PodDisruptionBudget",
        "Role",
        "RoleBinding",
        "Service",
        "ServiceAccount",
    ];
    assert_eq!(kinds(&rendered(&["--set=fence.enabled=false"])), expected);
}

#[test]
fn mistakes_are_refused() {
    assert_has(
        &template(&[]).expect(1).stderr,
        &["image.repository is required"],
    );
    for (value, named) in [
        ("replicas=3", "replicas"),
        ("metrics.prot=1", "prot"),
        ("onMismatch=fix", "onMismatch"),
        ("resources.limits.memroy=1Gi", "memroy"),
        ("leaderElection.enabled=false", "one writer"),
        ("fence.pause.secretName=mine", "fence.pause.caBundle"),
        (
            "fence.pause.secretName=mine,fence.pause.certManager.enabled=true",
            "only one of",
        ),
        ("fence.pause.url=http://plain", "url"),
        ("image.digest=latest", "digest"),
        (
            "prometheusRule.enabled=true,metrics.enabled=false",
            "prometheusRule.enabled needs metrics.enabled",
        ),
        (
            "prometheusRule.enabled=true,prometheusRule.disabledAlerts={WorkgenDwon}",
            "WorkgenDwon",
        ),
    ] {
        assert_has(
            &template(&[IMAGE, "--set", value]).expect(1).stderr,
            &[named],
        );
    }
}

#[test]
fn every_flag_of_run_is_reachable() {
    let remote = "--set=kubeconfig.secretName=hub,kubeconfig.context=main,nodeSelector.pool=a,priorityClassName=high";
    let objects = [
        rendered(&[]),
        rendered(&[remote]),
        rendered(&["--set=mode=shadow,envelopeOverrides=wrapper"]),
    ]
    .concat();
    let arguments: Vec<_> = objects
        .iter()
        .filter(|object| object["kind"] == "Deployment")
        .flat_map(arguments_of)
        .collect();
    let help = cli(&["run", "--help"]).expect(0).stdout;
    let flags: Vec<_> = help
        .lines()
        .filter_map(|line| {
            line.split_whitespace()
                .next()
                .filter(|word| word.starts_with("--"))
        })
        .collect();
    assert!(flags.len() > 15, "{flags:?}");
    for flag in flags {
        assert!(
            arguments
                .iter()
                .any(|argument| argument.split('=').next() == Some(flag)),
            "{flag}"
        );
    }
    assert!(
        arguments.contains(&"--max-work-bytes=1500000".into()),
        "Helm spells large numbers as floats unless told not to"
    );
}

#[test]
fn without_a_hub_the_fence_follows_the_kubernetes_version() {
    let policies = |arguments: &[&str]| {
        let mut objects = rendered(arguments);
        objects.retain(|object| object["metadata"]["labels"]["fleet-workgen/fence"].is_string());
        objects
    };
    for (argument, count) in [
        ("--kube-version=v1.30.1-eks-1", 7),
        ("--kube-version=1.36.0", 7),
        ("--set=fence.pause.enabled=false", 6),
        ("--set=mode=shadow", 0),
        ("--set=kubeconfig.secretName=hub", 0),
    ] {
        assert_eq!(policies(&[argument]).len(), count, "{argument}");
    }
    // Helm 3.14 assumes Kubernetes 1.29.
    assert_has(
        &template_with(Versions::Oldest, &[IMAGE]).expect(1).stderr,
        &["--kube-version"],
    );
    for argument in [
        "--kube-version=1.30.3",
        "--set=mode=shadow",
        "--set=fence.enabled=false",
    ] {
        template_with(Versions::Oldest, &[IMAGE, argument]).expect(0);
    }
    let named =
        policies(&["--set=fence.users={agent,system:serviceaccount:default:fleet-workgen}"]);
    let policy = named
        .iter()
        .find(|object| object["kind"] == "ValidatingAdmissionPolicy")
        .unwrap();
    assert_eq!(
        policy["metadata"]["annotations"]["fleet-workgen/users"],
        "agent"
    );
}

#[test]
fn the_pods_user_and_a_numeric_tag_can_be_set() {
    let pod = |argument| {
        let objects = rendered(&[argument]);
        objects
            .iter()
            .find(|object| object["kind"] == "Deployment")
            .unwrap()["spec"]["template"]["spec"]
            .clone()
    };
    for argument in ["--set=image.tag=20261225", "--set-json=image.tag=20261225"] {
        assert_eq!(
            pod(argument)["containers"][0]["image"],
            "fleet-workgen:20261225"
        );
    }
    assert_has(
        &template(&[IMAGE, "--set-json=image.tag=1.10"])
            .expect(1)
            .stderr,
        &["put it in quotes"],
    );
    assert_eq!(
        pod("--set=podSecurityContext.runAsUser=1000700000")["securityContext"]["runAsUser"],
        1_000_700_000
    );
    assert_eq!(
        pod("--set=podSecurityContext.runAsUser=null,podSecurityContext.runAsGroup=null")["securityContext"],
        json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}})
    );
}

#[test]
fn argo_cd_and_flux_prune_nothing_that_helm_keeps() {
    let objects = rendered(&["--set=crds.install=true"]);
    let annotations = objects
        .iter()
        .map(|object| &object["metadata"]["annotations"]);
    let kept: Vec<_> = annotations
        .filter(|annotations| annotations["helm.sh/resource-policy"] == "keep")
        .collect();
    assert_eq!(kept.len(), Kind::GENERATORS.len() + 2);
    assert!(
        kept.iter()
            .all(|kept| kept["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false")
    );
    assert!(
        kept.iter()
            .all(|kept| kept["kustomize.toolkit.fluxcd.io/prune"] == "disabled")
    );
}

#[test]
fn the_network_policy_lets_the_api_server_reach_the_pause() {
    let objects = rendered(&[
        "--set=networkPolicy.enabled=true,networkPolicy.metricsFrom[0].podSelector.matchLabels.a=b",
    ]);
    let ingress = of_kind(&objects, "NetworkPolicy")["spec"]["ingress"]
        .as_array()
        .unwrap();
    assert!(
        ingress.contains(&json!({"ports": [{"port": 9443}]})),
        "{ingress:?}"
    );
}

#[test]
fn cert_manager_issues_the_certificate_and_injects_its_ca() {
    let objects = rendered(&["--set=fence.pause.certManager.enabled=true"]);
    assert!(!kinds(&objects).contains(&"Secret"));
    let [certificate, webhook, deployment] =
        ["Certificate", "MutatingWebhookConfiguration", "Deployment"]
            .map(|kind| of_kind(&objects, kind));
    assert_eq!(
        certificate["spec"]["issuerRef"]["name"],
        of_kind(&objects, "Issuer")["metadata"]["name"]
    );
    assert_eq!(
        certificate["spec"]["dnsNames"],
        json!(["fleet-workgen-pause.default.svc"])
    );
    let volume = &deployment["spec"]["template"]["spec"]["volumes"][0];
    assert_eq!(
        volume["secret"]["secretName"],
        certificate["spec"]["secretName"]
    );
    assert_eq!(
        webhook["metadata"]["annotations"]["cert-manager.io/inject-ca-from"],
        "default/fleet-workgen-pause"
    );
    assert_eq!(
        webhook["webhooks"][0]["clientConfig"]["caBundle"],
        Value::Null
    );

    let objects = rendered(&[
        "--set=fence.pause.certManager.enabled=true,fence.pause.certManager.issuerRef.name=ours",
    ]);
    assert!(!kinds(&objects).contains(&"Issuer"));
    assert_eq!(
        of_kind(&objects, "Certificate")["spec"]["issuerRef"],
        json!({"name": "ours"})
    );
}

#[test]
fn names_labels_and_the_environment_can_be_set() {
    for (argument, name) in [
        ("--set=nameOverride=short", "fleet-workgen-short"),
        ("--set=fullnameOverride=whole", "whole"),
    ] {
        let objects = rendered(&[argument]);
        assert!(objects.iter().all(|object| {
            object["metadata"]["name"]
                .as_str()
                .unwrap()
                .starts_with(name)
        }));
        assert_eq!(
            of_kind(&objects, "ClusterRoleBinding")["subjects"][0]["name"],
            name
        );
    }
    let objects = rendered(&[
        "--set=commonLabels.team=a,podLabels.team=b,serviceAccount.annotations.role=c,crds.install=true",
        "--set=extraEnv[0].name=NO_PROXY,extraEnv[0].value=d",
    ]);
    assert!(
        objects
            .iter()
            .all(|object| object["metadata"]["labels"]["team"] == "a")
    );
    assert_eq!(
        of_kind(&objects, "ServiceAccount")["metadata"]["annotations"],
        json!({"role": "c"})
    );
    let deployment = &of_kind(&objects, "Deployment")["spec"];
    assert_eq!(
        deployment["selector"],
        of_kind(&rendered(&[]), "Deployment")["spec"]["selector"]
    );
    assert_eq!(deployment["template"]["metadata"]["labels"]["team"], "b");
    assert_eq!(
        deployment["template"]["spec"]["containers"][0]["env"],
        json!([{"name": "NO_PROXY", "value": "d"}])
    );
}

#[test]
fn a_digest_pins_the_image() {
    let digest = format!("sha256:{}", "0".repeat(64));
    for (tag, image) in [("", "fleet-workgen"), ("1.2.3", "fleet-workgen:1.2.3")] {
        let objects = rendered(&[&format!("--set=image.digest={digest},image.tag={tag}")]);
        let container =
            &of_kind(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(container["image"], format!("{image}@{digest}"));
    }
}

#[test]
fn it_works_as_a_subchart() {
    let parent = tempfile::tempdir().unwrap();
    let dependency = json!({"name": "fleet-workgen", "version": "*", "alias": "workgen", "condition": "workgen.enabled"});
    let chart = json!({"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [dependency]});
    std::fs::write(parent.path().join("Chart.yaml"), chart.to_string()).unwrap();
    std::fs::create_dir(parent.path().join("charts")).unwrap();
    std::os::unix::fs::symlink(
        repository().join(CHART),
        parent.path().join("charts/fleet-workgen"),
    )
    .unwrap();
    let values = "--set=global.a=b,workgen.enabled=true,workgen.image.repository=x,workgen.prometheusRule.enabled=true";
    for versions in [Versions::Oldest, Versions::Newest] {
        let rendering = offline_helm(versions)
            .args(["template", "all"])
            .arg(parent.path())
            .args([values, "--kube-version=1.34.0"])
            .output();
        let objects: Vec<Value> =
            serde_saphyr::from_str_multiple(&Ran::from(rendering.unwrap()).expect(0).stdout)
                .unwrap();
        assert_eq!(
            of_kind(&objects, "Deployment")["metadata"]["name"],
            "all-workgen"
        );
        assert_eq!(
            kinds(&objects),
            kinds(&rendered(&["--set=prometheusRule.enabled=true"]))
        );
    }
}
