use crate::{
    failover::{SHORT_LEASE, with_standby_of},
    support::*,
};

#[test]
fn api_server_restart() {
    let rig = Rig::start(&[]);
    let case = rig.case(Scope::Cluster);
    case.place_available(&parts(&["a"]));
    case.new_writes();
    rig.restart_api_server().unwrap();
    rig.wait_for_kinds().unwrap();
    case.roll_out(1, &parts(&["b"]));
    case.expect(IN_PROGRESS);
    assert_eq!(case.new_writes(), ["update work", "update status"]);
}

#[test]
fn sigkill_between_two_writes() {
    let mut rig = Rig::start(&[]);
    let case = Case::on(&rig.hub, Scope::Cluster);
    case.place_available(&parts(&["a", "b", "unwanted"]));
    let held = rig
        .proxy
        .add(Rule::new("PUT", &[&case.work_path("work")], Fault::Hold).times(1));
    case.roll_out(1, &parts(&["A", "B"]));
    held.wait_for_hits(1).unwrap();
    rig.generator.process.kill();
    assert_eq!(case.values(), ["B", "unwanted", "a"]);

    rig.generator = Generator::start(&rig.hub, &rig.proxy.kubeconfig, &[]);
    case.expect(IN_PROGRESS);
    assert_eq!(case.values(), ["B", "A"]);
    assert_eq!(case.work("0")["metadata"]["generation"], 2);
}

#[test]
fn leader_cut_off_from_the_server() {
    let (rig, standby, _proxy) = with_standby_of(SHORT_LEASE);
    let case = rig.case(Scope::Cluster);
    let cut = rig.proxy.add(Rule::new("", &["/leases"], Fault::Hold));
    eventually(
        || {
            // In this order, a Lease that passed between the two looks can't seem to be held twice.
            let (new, old) = (standby.is_leader(), rig.generator.is_leader());
            assert!(!(old && new), "two leaders");
            new
        },
        true,
    );
    case.place(&parts(&["a"]));
    assert_has(
        &readiness(rig.generator.port).unwrap_err().to_string(),
        &["the Lease"],
    );
    drop(cut);
    rig.generator.wait_for_log("standing by");
    assert_eq!(
        rig.generator.requests("update", "ClusterResourceBinding"),
        0.0
    );
}
