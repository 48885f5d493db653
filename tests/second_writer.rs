//! Someone else writes what only the leader should.

use crate::{failover::with_standby, support::*};

const CHANGES: &str = "workgen_second_writer_changes_total";

#[test]
fn a_change_of_our_conditions_or_stamps_names_its_writer_if_anything_tells() {
    let rig = Rig::start(&[]);
    let (reworded, restamped, wiped) = (
        rig.case(Scope::Cluster),
        rig.case(Scope::Namespaced),
        rig.case(Scope::Cluster),
    );
    for case in [&reworded, &restamped, &wiped] {
        case.place_available(&parts(&["a"]));
    }
    let edit = json!([{"op": "replace", "path": "/status/conditions/1/message", "value": "No override rules here"}]);
    rig.patch(&(reworded.path() + "/status"), &edit).unwrap();
    let stamp = json!({"metadata": {"labels": {keys::STAMP_INDEX: "7"}}});
    rig.patch(
        &(restamped.work_path("work") + "?fieldManager=meddler"),
        &stamp,
    )
    .unwrap();
    rig.patch(
        &(wiped.path() + "/status"),
        &json!([{"op": "remove", "path": "/status/conditions/4"}]),
    )
    .unwrap();
    for case in [&reworded, &restamped, &wiped] {
        eventually(|| case.events(), ["Warning SecondWriter"]);
    }
    rig.settle();
    assert_eq!(rig.generator.metric(CHANGES), 3.0);
    assert_has(
        &rig.generator.process.log(),
        &[
            "manager \"hubagent\"",
            "manager \"meddler\"",
            "did not record",
            "fence.users",
        ],
    );
    // The controller has undone each change, so only it can tell.
    eventually(|| cli_on(&rig, &["audit"]).code, 1);
    assert_has(
        &cli_on(&rig, &["audit"]).stdout,
        &["no findings", "Second writer: "],
    );
}

#[test]
fn a_failover_the_rollout_controller_and_a_member_raise_no_alarm() {
    let (mut rig, standby, proxy) = with_standby();
    let case = Case::on(&rig.hub, Scope::Cluster);
    case.place_available(&parts(&["a"]));
    let behind = proxy.add(Rule::new("WATCH", &[], Fault::Hold));
    case.roll_out(1, &parts(&["b", "c"]));
    case.expect(IN_PROGRESS);
    case.pin(&case.work_path("work"), true);
    assert_eq!(rig.generator.metric(CHANGES), 0.0);

    rig.generator.process.signal("TERM").unwrap();
    eventually(|| standby.is_leader(), true);
    drop(behind);
    case.report(Report::Available);
    case.expect(AVAILABLE);
    case.roll_out(2, &parts(&["d"]));
    case.expect(IN_PROGRESS);
    assert_eq!((standby.metric(CHANGES), case.events()), (0.0, vec![]));
}

#[test]
fn another_fleet_workgen_is_noticed() {
    let rig = Rig::start(&[]);
    let case = rig.case(Scope::Cluster);
    case.place_available(&parts(&["a"]));

    let _other = Generator::start(&rig.hub, &rig.hub.kubeconfig(User::Admin).unwrap(), &[]);
    let delayed = rig.proxy.add(Rule::new("PUT", &["bindings/"], Fault::Hold));
    case.report(Report::ApplyFailed);
    case.expect(NOT_APPLIED);
    drop(delayed);
    eventually(|| rig.generator.metric(CHANGES), 1.0);
}

#[test]
fn a_write_whose_reply_is_lost_raises_no_alarm() {
    let rig = Rig::start(&[]);
    let case = rig.case(Scope::Cluster);
    case.place_available(&parts(&["a"]));
    let lost = ["/works/", "/status"].map(|path| {
        rig.proxy
            .add(Rule::new("PUT", &[path], Fault::LoseReply).times(1))
    });
    case.roll_out(1, &parts(&["b"]));
    case.expect(IN_PROGRESS);
    rig.settle();
    assert!(lost.iter().all(|rule| rule.hits().len() == 1));
    assert_eq!(
        (rig.generator.metric(CHANGES), case.events()),
        (0.0, vec![])
    );
    assert_has(
        &cli_on(&rig, &["audit"]).expect(0).stdout,
        &["Last writer: fleet-workgen on 2 bindings"],
    );
}
