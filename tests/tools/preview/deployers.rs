//! `preview --hub` beside kubectl, on objects that various deployers have put on the hub.

use super::hub::Shop;
use super::*;

static SHOP: std::sync::LazyLock<Shop> = std::sync::LazyLock::new(Shop::open);

const CLIENT_SIDE: &str = "";
const SERVER_SIDE: &str = "--server-side";
const AS_ARGO_CD: &str = "--server-side --force-conflicts --field-manager=argocd-controller";
const AS_FLUX: &str = "--server-side --force-conflicts --field-manager=kustomize-controller";

/// The object under a name of its own.
fn fresh(object: &Value) -> Value {
    with(object, "/metadata/name", json!(unique_name()))
}

fn apply(object: &Value, flags: &str) -> Ran {
    shell(
        &SHOP.rig,
        &format!(
            "kubectl apply {flags} -f {}",
            SHOP.saved(std::slice::from_ref(object))
        ),
    )
}

fn previewed(object: &Value) -> Ran {
    SHOP.preview(std::slice::from_ref(object), &["--show-secrets"])
}

/// The lines that a change to this object removes and adds.
fn changed_lines(ran: &Ran, object: &Value) -> Vec<String> {
    let heading = format!(
        "changed: {} app/{}\n",
        object["kind"].as_str().unwrap(),
        object["metadata"]["name"].as_str().unwrap()
    );
    let lines = ran
        .stdout
        .split_once(&heading)
        .map_or("", |(_, diff)| diff)
        .lines()
        .skip(2);
    let lines = lines.take_while(|line| line.starts_with([' ', '+', '-', '@']));
    lines
        .filter(|line| line.starts_with(['+', '-']))
        .map(|line| line.split_whitespace().collect())
        .collect()
}

#[test]
fn a_key_that_leaves_an_atomic_map_is_removed_and_what_others_own_stays() {
    let selector = "/spec/template/spec/nodeSelector";
    let old = fresh(&with(
        &deployment("web:1"),
        selector,
        json!({"disk": "ssd", "zone": "a"}),
    ));
    apply(&old, SERVER_SIDE).expect(0);
    let metadata =
        json!({"name": old["metadata"]["name"], "namespace": "app", "labels": {"scanned": "yes"}});
    let others = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata});
    apply(&others, "--server-side --field-manager=scanner").expect(0);
    assert_eq!(
        previewed(&old).expect(0).stdout,
        "No cluster gets a change.\n"
    );
    let ran = previewed(&with(&old, selector, json!({"disk": "ssd"}))).expect(0);
    assert_eq!(changed_lines(&ran, &old), ["-zone:a"], "{ran:?}");
}

#[test]
fn a_deployers_tracking_marks_are_no_change() {
    let of_helm = json!({"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": {"meta.helm.sh/release-name": "r"}});
    let of_argo_cd = json!({"labels": {"app.kubernetes.io/instance": "a"}, "annotations": {"argocd.argoproj.io/tracking-id": "a"}});
    for (flags, marks) in [
        (AS_ARGO_CD, of_argo_cd.clone()),
        ("--field-manager=argocd-controller", of_argo_cd),
        (
            AS_FLUX,
            json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "a"}}),
        ),
        ("--server-side --field-manager=helm", of_helm),
    ] {
        let file = fresh(&config_map("", "1"));
        let mut deployed = file.clone();
        deployed["metadata"]
            .as_object_mut()
            .unwrap()
            .extend(marks.as_object().unwrap().clone());
        apply(&deployed, flags).expect(0);
        assert_eq!(
            previewed(&file).expect(0).stdout,
            "No cluster gets a change.\n",
            "{flags}"
        );
        let ran = previewed(&with(&file, "/data/k", json!("two"))).expect(0);
        assert_eq!(
            changed_lines(&ran, &file),
            ["-k:\"1\"", "+k:two"],
            "{flags}: {ran:?}"
        );
    }
}

#[test]
fn a_key_that_leaves_string_data_stays() {
    let mut old = with(
        &secret(""),
        "/stringData",
        json!({"kept": "a", "retired": "b"}),
    );
    old.as_object_mut().unwrap().remove("data");
    for flags in [CLIENT_SIDE, SERVER_SIDE] {
        let old = fresh(&old);
        let new = with(&old, "/stringData", json!({"kept": "a"}));
        apply(&old, flags).expect(0);
        let ran = previewed(&new).expect(0);
        assert_eq!(ran.stdout, "No cluster gets a change.\n");
        assert_has(&ran.stderr, &["warning:", "keeps retired"]);
        apply(&new, flags).expect(0);
        assert_eq!(
            SHOP.rig.get(&path_of(&new)).unwrap()["data"]["retired"],
            "Yg=="
        );
    }
}

#[test]
fn it_fails_just_where_the_real_apply_does() {
    let small = config_map("", "1");
    let large = json!("x".repeat(300_000));
    let recreate = json!({"type": "Recreate"});
    for (flags, old, path, value, is_edited, cause) in [
        (
            CLIENT_SIDE,
            &small,
            "/data/k",
            &large,
            false,
            Some("256 KiB"),
        ),
        (SERVER_SIDE, &small, "/data/k", &large, false, None),
        (
            CLIENT_SIDE,
            &deployment("web:1"),
            "/spec/strategy",
            &recreate,
            false,
            None,
        ),
        (
            SERVER_SIDE,
            &deployment("web:1"),
            "/spec/strategy",
            &recreate,
            false,
            Some("rollingUpdate"),
        ),
        (
            SERVER_SIDE,
            &with(&small, "/data/other", json!("x")),
            "/data/k",
            &json!("2"),
            true,
            Some("conflict"),
        ),
        (
            AS_FLUX,
            &with(&small, "/data/other", json!("x")),
            "/data/k",
            &json!("2"),
            true,
            None,
        ),
        (
            SERVER_SIDE,
            &small,
            "/dta",
            &json!({"a": "b"}),
            false,
            Some("dta"),
        ),
    ] {
        let old = fresh(old);
        apply(&old, flags).expect(0);
        if is_edited {
            SHOP.rig
                .patch(&path_of(&old), &json!({"data": {"k": "by hand"}}))
                .unwrap();
        }
        let new = with(&old, path, value.clone());
        let ran = previewed(&new).expect(cause.is_some().into());
        assert_has(&ran.stderr, &[cause.unwrap_or("")]);
        assert_eq!(apply(&new, flags).code, ran.code, "{flags} {path}");
        SHOP.rig.delete(&path_of(&old)).unwrap();
    }
}

#[test]
fn a_hook_and_a_new_role_with_its_binding_pass() {
    let pod = with(
        &deployment("web:1")["spec"]["template"],
        "/spec/restartPolicy",
        json!("Never"),
    );
    let metadata = json!({"name": "migrate", "namespace": "app", "annotations": {"helm.sh/hook": "pre-upgrade"}});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": pod}});
    SHOP.rig.create(&job).unwrap();
    previewed(&with(
        &job,
        "/spec/template/spec/containers/0/image",
        json!("web:2"),
    ))
    .expect(0);

    let token = SHOP.rig.add_account("default", "deployer").unwrap();
    let grant = "kubectl create clusterrole deployer --verb=get,list,create --resource='*.*' \
                 && kubectl create clusterrolebinding deployer --clusterrole=deployer --serviceaccount=default:deployer";
    shell(&SHOP.rig, grant).expect(0);
    let rbac = |kind| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "r", "namespace": "app"}});
    let role = with(
        &rbac("Role"),
        "/rules",
        json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]),
    );
    let binding = with(
        &rbac("RoleBinding"),
        "/roleRef",
        json!({"kind": "Role", "name": "r"}),
    );
    let preview = || SHOP.preview_as(&token, &[role.clone(), binding.clone()], &[]);
    eventually(|| preview().code, 0);
    assert_has(&preview().stderr, &["the same change creates their role"]);
}

#[test]
fn what_a_deployer_keeps_is_not_lost() {
    for (key, value) in [
        ("helm.sh/resource-policy", "keep"),
        (
            "argocd.argoproj.io/sync-options",
            "Validate=false, Prune=false",
        ),
        ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ] {
        let kept = with(
            &fresh(&claim()),
            "/metadata/annotations",
            json!({key: value}),
        );
        SHOP.rig.create(&kept).unwrap();
        let on_the_hub = SHOP.preview(
            &[namespace("app")],
            &["--base", &SHOP.saved(std::slice::from_ref(&kept))],
        );
        for ran in [
            on_the_hub,
            compare_with(&placed(&[kept]), &placed(&[]), &[]),
        ] {
            assert_has(&ran.expect(0).stderr, &["note:", "stays on the hub"]);
        }
    }
}

#[test]
fn a_second_placement_is_warned_of_and_a_skipped_namespace_refused() {
    let second = with(
        &placement(None, whole_namespace(), json!({})),
        "/metadata/name",
        json!("second"),
    );
    assert_has(
        &previewed(&second).expect(0).stderr,
        &["two placements or more hold"],
    );

    // With the agent's flags known, objects that no Work has would count as added, so this hub is its own.
    let shop = Shop::open();
    let mut agent = hub_agent::deployment("fleet-system", hub_agent::ACCOUNT, "hub-agent:v0.3.1");
    agent["spec"]["template"]["spec"]["containers"][0]["args"] =
        json!(["--skipped-propagating-namespaces=a;private"]);
    shop.rig.ensure(&namespace("fleet-system")).unwrap();
    shop.rig.create(&agent).unwrap();
    let private = with(&second, "/spec/resourceSelectors/0/name", json!("private"));
    assert_has(
        &shop.preview(&[private], &[]).expect(1).stderr,
        &["the namespace private are never placed"],
    );
}
