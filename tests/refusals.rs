//! Writes that the real server refuses.

use crate::{for_both_kinds, support::*};

for_both_kinds!(
    an_invalid_work_waits_for_new_input,
    a_forbidden_write_fails_at_once_and_is_retried,
    a_failed_read_leaves_the_status
);

fn an_invalid_work_waits_for_new_input(case: Case) {
    case.place_available(&parts(&["a", "b"]));
    for (code, type_, labels) in [
        (400, "ReportDiff", json!({"k": ["hunter2"]})),
        (422, "ServerSideApply", json!({"k": "hunter2!"})),
    ] {
        let name = format!("{}-{code}", case.name);
        case.hub
            .create(&config_map_override(
                &name,
                "c1",
                json!([{"op": "add", "path": "/metadata/labels", "value": labels}]),
            ))
            .unwrap();
        case.new_writes();
        case.roll(json!({"resourceOverrideSnapshots": [{"name": name, "namespace": "app"}], "applyStrategy": {"type": type_}}));
        let message = case.expect_message(
            "OverriddenSucceeded SyncWorkFailed",
            "spec.workload.manifests[0].metadata.labels",
        );
        assert!(
            !message.contains("hunter2") && !case.rig().generator.process.log().contains("hunter2"),
            "{message}"
        );
        assert_eq!(
            case.new_writes(),
            [
                &format!("update work {code}"),
                "update work",
                "update work",
                "update status"
            ]
        );
        assert_eq!(case.strategies(), [type_; 2]);
        case.report(Report::Available);
        case.expect_no_writes();
    }
    case.roll(json!({"resourceOverrideSnapshots": null}));
    case.expect(AVAILABLE);
}

fn a_forbidden_write_fails_at_once_and_is_retried(case: Case) {
    let forbidden = case.fault("POST", "/works", Fault::Answer(403), usize::MAX);
    case.publish(0, &parts(&["a"]));
    case.bind(json!({}));
    case.expect_message(SYNC_FAILED, "403");
    forbidden.wait_for_hits(3).unwrap();
    drop(forbidden);
    case.expect(IN_PROGRESS);
    assert_eq!(
        case.new_writes(),
        [
            "update binding",
            "update status",
            "create work",
            "update status"
        ]
    );
}

fn a_failed_read_leaves_the_status(case: Case) {
    case.place_available(&parts(&["a"]));
    case.new_writes();
    let failing = case.fault("GET", "snapshots", Fault::Answer(500), usize::MAX);
    case.roll_out(1, &parts(&["b"]));
    failing.wait_for_hits(3).unwrap();
    case.expect_no_writes();
    drop(failing);
    case.expect(IN_PROGRESS);
}

#[test]
fn a_work_too_large_for_the_server_is_no_passing_fault() {
    let rig = Rig::start(&["--max-work-bytes=9000000"]);
    let case = rig.case(Scope::Cluster);
    let grow = json!([{"op": "add", "path": "/list/-", "value": "x".repeat(900_000)}]);
    rig.create(&config_map_override("grow", "c", grow)).unwrap();
    let mut manifest = config_map("c", "a");
    manifest["list"] = json!([]);
    case.publish(0, &[vec![manifest]]);
    case.create(json!({}));
    for (times, code) in [(2, 500), (4, 413)] {
        case.roll(json!({"resourceOverrideSnapshots": vec![json!({"name": "grow", "namespace": "app"}); times]}));
        case.expect_message(
            "OverriddenSucceeded SyncWorkFailed",
            &format!("{code} (the object is too large"),
        );
        assert_eq!(
            case.new_writes()
                .iter()
                .filter(|write| write.starts_with("create work"))
                .count(),
            1
        );
    }
}

/// How often the audit log shows this request so far. It is for polling, so it does not wait for the generator to settle.
fn attempts(case: &Case, brief: &str) -> usize {
    case.hub
        .requests(&case.name)
        .unwrap()
        .iter()
        .filter(|request| request.brief() == brief)
        .count()
}

#[test]
fn a_policys_denial_is_named_and_retried() {
    let case = shared().case(Scope::Cluster);
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["works"]});
    let allowed = format!("request.namespace != '{}'", case.member_namespace());
    let validation = json!({"expression": allowed, "message": "hunter2"});
    let objects =
        denying_policy("freeze", rule, validation).map(|object| shared().create(&object).unwrap());
    case.wait_until_works_are_refused(422);
    case.publish(0, &parts(&["a"]));
    case.bind(json!({}));
    assert!(
        !case
            .expect_message(
                SYNC_FAILED,
                "denied by the ValidatingAdmissionPolicy freeze"
            )
            .contains("hunter2")
    );
    eventually(|| attempts(&case, "create work 422") > 2, true);
    let warnings = shared()
        .generator
        .process
        .log()
        .lines()
        .filter(|line| line.contains(&case.name) && line.contains("WARN"))
        .count();
    assert_eq!(
        warnings, 2,
        "one for the write and one for the Event, and none for a retry"
    );
    objects
        .iter()
        .for_each(|object| shared().delete(&path_of(object)).unwrap());
    case.expect(IN_PROGRESS);
}

#[test]
fn a_lock_out_in_a_rollout_turns_no_binding_false() {
    let hub = empty_hub();
    let kubeconfig = hub
        .kubeconfig_with_token(&hub.add_admin_account("default", "ours").unwrap())
        .unwrap();
    let generator = Generator::start(&hub, &kubeconfig, &[]);
    let cases: Vec<_> = (0..20).map(|_| Case::on(&hub, Scope::Cluster)).collect();
    for case in &cases {
        // With the new revision in the cache, the first thing that is refused is the write.
        case.place(&parts(&["a"]));
        case.roll_out(1, &parts(&["b"]));
        case.expect(IN_PROGRESS);
    }
    let role_binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/ours";
    let role = hub.get(role_binding).unwrap();
    hub.patch(role_binding, &json!({"subjects": null})).unwrap();
    let client = Client::new(&kubeconfig).unwrap();
    eventually(
        || client.request("GET", &cases[0].path(), None).unwrap().code,
        403,
    );
    cases.iter().for_each(|case| case.switch("ServerSideApply"));
    eventually(
        || {
            cases
                .iter()
                .all(|case| attempts(case, "update work 403") > 3)
        },
        true,
    );
    hub.patch(role_binding, &json!({"subjects": role["subjects"]}))
        .unwrap();
    cases.iter().for_each(|case| drop(case.expect(IN_PROGRESS)));
    assert!(
        !generator.process.log().contains("SyncWorkFailed"),
        "{}",
        generator.process.log_tail()
    );
}
