use crate::{IMAGE, arguments_of, rendered, support::*, template};

fn kinds(objects: &[Value]) -> Vec<&str> {
    let mut kinds: Vec<_> = objects.iter().map(|object| object["kind"].as_str().unwrap()).collect();
    kinds.sort_unstable();
    kinds
}

#[test]
fn the_extras_are_off_by_default() {
    let expected = [
        "ClusterRole",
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
    assert_has(&template(&[]).expect(1).stderr, &["image.repository is required"]);
    for (value, named) in [
        ("replicas=3", "replicas"),
        ("metrics.prot=1", "prot"),
        ("onMismatch=fix", "onMismatch"),
        ("resources.limits.memroy=1Gi", "memroy"),
        ("leaderElection.enabled=false", "one writer"),
        ("fence.users={system:serviceaccount:default:fleet-workgen}", "only our own ServiceAccount"),
    ] {
        assert_has(&template(&[IMAGE, "--set", value]).expect(1).stderr, &[named]);
    }
}

#[test]
fn every_flag_of_run_is_reachable() {
    let remote = "--set=kubeconfig.secretName=hub,kubeconfig.context=main,nodeSelector.pool=a,priorityClassName=high";
    let objects = [rendered(&[remote]), rendered(&["--set=mode=shadow,envelopeOverrides=wrapper"])].concat();
    let arguments: Vec<_> =
        objects.iter().filter(|object| object["kind"] == "Deployment").flat_map(arguments_of).collect();
    let help = cli(&["run", "--help"]).expect(0).stdout;
    let flags: Vec<_> =
        help.lines().filter_map(|line| line.split_whitespace().next().filter(|word| word.starts_with("--"))).collect();
    assert!(flags.len() > 15, "{flags:?}");
    for flag in flags {
        assert!(arguments.iter().any(|argument| argument.split('=').next() == Some(flag)), "{flag}");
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
    let beta = "--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy";
    for (argument, count, last_version) in [
        ("--kube-version=1.29.0", 0, ""),
        ("--kube-version=v1.30.1-eks-1", 6, "/v1"),
        (beta, 8, "/v1beta1"),
        ("--kube-version=1.36.0", 8, "/v1"),
        ("--set=mode=shadow", 0, ""),
        ("--set=kubeconfig.secretName=hub", 0, ""),
    ] {
        let found = policies(&[argument]);
        assert_eq!(found.len(), count, "{argument}");
        let is_quiet = |object: &&Value| object["kind"] == "MutatingAdmissionPolicy";
        assert!(
            found.iter().filter(is_quiet).all(|quiet| quiet["apiVersion"].as_str().unwrap().ends_with(last_version))
        );
    }
    let named = policies(&["--set=fence.users={agent,system:serviceaccount:default:fleet-workgen}"]);
    let policy = named.iter().find(|object| object["kind"] == "ValidatingAdmissionPolicy").unwrap();
    assert_eq!(policy["spec"]["matchConditions"][0]["expression"], r#"request.userInfo.username in ["agent"]"#);
}

#[test]
fn the_pods_user_and_a_numeric_tag_can_be_set() {
    let pod = |argument| {
        let objects = rendered(&[argument]);
        objects.iter().find(|object| object["kind"] == "Deployment").unwrap()["spec"]["template"]["spec"].clone()
    };
    for argument in ["--set=image.tag=20261225", "--set-json=image.tag=20261225"] {
        assert_eq!(pod(argument)["containers"][0]["image"], "fleet-workgen:20261225");
    }
    assert_has(&template(&[IMAGE, "--set-json=image.tag=1.10"]).expect(1).stderr, &["put it in quotes"]);
    assert_eq!(pod("--set=podSecurityContext.runAsUser=1000700000")["securityContext"]["runAsUser"], 1_000_700_000);
    assert_eq!(
        pod("--set=podSecurityContext.runAsUser=null,podSecurityContext.runAsGroup=null")["securityContext"],
        json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}})
    );
}
