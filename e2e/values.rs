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
    assert_eq!(kinds(&rendered(&[])), expected);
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
    ] {
        assert_has(&template(&[IMAGE, "--set", value]).expect(1).stderr, &[named]);
    }
}

#[test]
fn every_flag_of_run_is_reachable() {
    let remote = "--set=kubeconfig.secretName=hub,kubeconfig.context=main,nodeSelector.pool=a,priorityClassName=high";
    let objects = [rendered(&[remote]), rendered(&["--set=mode=shadow"])].concat();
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
