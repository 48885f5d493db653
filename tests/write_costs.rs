//! What each change costs, by the server's audit log.

use crate::{for_both_kinds, support::*};

for_both_kinds!(
    each_change_costs_the_least_it_can,
    the_master_is_written_last,
    a_slow_write_gives_an_interim_status
);

fn each_change_costs_the_least_it_can(case: Case) {
    case.publish(0, &parts(&["a"]));
    case.publish(1, &parts(&["b"]));
    case.rig().settle();
    case.bind(json!({}));
    case.expect(IN_PROGRESS);
    assert_eq!(
        case.new_writes(),
        ["update binding", "create work", "update status"]
    );
    case.roll(json!({"resourceSnapshotName": master_name(&case.name, 1)}));
    case.expect(IN_PROGRESS);
    assert_eq!(case.new_writes(), ["update work", "update status"]);
    case.report(Report::Available);
    case.expect(AVAILABLE);
    assert_eq!(case.new_writes(), ["update status"]);
    case.switch("ServerSideApply");
    case.expect(IN_PROGRESS);
    assert_eq!(case.new_writes(), ["update work", "update status"]);

    case.hub
        .patch(
            &(case.work_path("work") + "/status"),
            &json!({"status": {"manifestConditions": null}}),
        )
        .unwrap();
    let heartbeat = json!({"status": {"agentStatus": [{"type": "MemberAgent", "lastReceivedHeartbeat": EPOCH}]}});
    case.hub
        .patch(
            &(object_path(Kind::MemberCluster, "", &case.name) + "/status"),
            &heartbeat,
        )
        .unwrap();
    case.expect_no_writes();

    let requests = case.requests();
    let reads: Vec<_> = requests
        .iter()
        .filter(|request| !request.is_write())
        .map(Request::brief)
        .collect();
    assert_eq!(
        reads, ["get snapshot"; 2],
        "each write starts from the reply to the last"
    );
    assert!(
        requests
            .iter()
            .all(|request| request.user_agent.starts_with("fleet-workgen/"))
    );
}

fn the_master_is_written_last(case: Case) {
    case.place(&[vec![envelope("wrap", &[])], vec![]]);
    let works: Vec<_> = case
        .requests()
        .into_iter()
        .filter(|request| request.brief() == "create work")
        .collect();
    assert_eq!(
        (works.len(), &works[2].object_ref.name),
        (3, &case.work_name("work"))
    );
}

fn a_slow_write_gives_an_interim_status(case: Case) {
    let held = case.fault("POST", "/works", Fault::Hold, 1);
    case.publish(0, &parts(&["a"]));
    case.bind(json!({}));
    case.expect(WAITING);
    drop(held);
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

#[test]
fn a_restart_on_a_settled_hub_writes_nothing() {
    let mut rig = Rig::start(&["--snapshot-cache-bytes=1"]);
    let mut names = Vec::new();
    for scope in [Scope::Cluster, Scope::Namespaced] {
        let cases = [(); 4].map(|()| rig.case(scope));
        let [in_progress, failing, missing, pruned] = &cases;
        in_progress.place(&[
            vec![envelope(
                "wrap",
                &[config_map("a", "1"), config_map("b", "2")],
            )],
            vec![],
        ]);
        failing.place(&parts(&["a"]));
        let reads = failing
            .requests()
            .iter()
            .filter(|request| !request.is_write())
            .count();
        failing.report(Report::ApplyFailed);
        failing.expect(NOT_APPLIED);
        let reads_after = failing
            .requests()
            .iter()
            .filter(|request| !request.is_write())
            .count();
        assert_eq!(
            reads, reads_after,
            "a report fetches no snapshot, even with no cache"
        );
        missing.bind(json!({}));
        missing.expect(OVERRIDE_FAILED);
        rig.delete(&path_of(&pruned.place_available(&parts(&["a"]))[0]))
            .unwrap();
        names.extend(cases.map(|case| case.name));
    }
    let writes = |rig: &Rig| {
        rig.settle();
        names
            .iter()
            .flat_map(|name| rig.requests(name).unwrap())
            .filter(Request::is_write)
            .count()
    };
    let before = writes(&rig);
    rig.restart(&[]);
    assert_eq!(writes(&rig), before);
    assert_eq!(rig.generator.metric("workgen_mismatched_works"), 0.0);
    assert!(
        rig.requests("")
            .unwrap()
            .iter()
            .all(|request| request.verb != "patch" && !request.brief().ends_with("409"))
    );
}

#[test]
fn writes_that_are_sent_anyway_end_field_tracking_unless_someone_applies() {
    let rig = Rig::start(&[]);
    let is_tracked = |path: &str| rig.get(path).unwrap()["metadata"]["managedFields"].is_array();
    let plain = rig.case(Scope::Cluster);
    plain.place_available(&parts(&["a"]));
    assert_eq!(
        [
            is_tracked(&plain.path()),
            is_tracked(&plain.work_path("work"))
        ],
        [false, true]
    );
    plain.roll_out(1, &parts(&["b"]));
    plain.expect(IN_PROGRESS);
    plain.report(Report::Available);
    plain.expect(AVAILABLE);
    assert_eq!(
        [
            is_tracked(&plain.path()),
            is_tracked(&plain.work_path("work"))
        ],
        [false, false]
    );

    let mut from_git = binding("", "from-git", "none", "nowhere");
    from_git["spec"]["targetCluster"] =
        rig.get(&plain.path()).unwrap()["spec"]["targetCluster"].take();
    from_git["spec"]["state"] = "Unscheduled".into();
    shell(
        &rig,
        &format!("echo '{from_git}' | kubectl apply --server-side --validate=false -f -"),
    )
    .expect(0);
    let metadata = || rig.get(&path_of(&from_git)).unwrap()["metadata"].take();
    eventually(|| metadata()["finalizers"].take(), json!([keys::FINALIZER]));
    assert_has(
        &metadata()["managedFields"].to_string(),
        &[r#""operation":"Apply""#],
    );
}
