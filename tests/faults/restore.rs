//! etcd is restored from a backup under running generators.

use crate::{failover::ELECTED, support::*};

const RELISTED: &str = "dropping every cache";

fn version(hub: &Hub) -> u64 {
    hub.get("/api/v1/namespaces").unwrap()["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

/// With `caught_up`, the generators hear from the hub again only once its versions have passed the old ones.
fn restore(caught_up: bool) {
    let options = HubOptions {
        crds: crds(),
        without_watch_cache: caught_up,
        ..Default::default()
    };
    let hub = Hub::start(&options).unwrap();
    let mut rig = Rig::on(hub, ELECTED);
    eventually(|| rig.generator.is_leader(), true);
    let standby = Generator::start(&rig, &rig.proxy.kubeconfig, ELECTED);
    let shadow = Generator::start(
        &rig,
        &rig.proxy.kubeconfig,
        &["--shadow", "--shadow-grace-seconds=0"],
    );
    let case = Case::on(&rig.hub, Scope::Cluster);
    case.place_available(&parts(&["a", "b"]));
    let wanted = case.work("0")["metadata"]["uid"].clone();
    rig.back_up_etcd().unwrap();
    case.roll_out(1, &parts(&["lost"]));
    case.expect(IN_PROGRESS);
    for generator in [&standby, &shadow] {
        eventually(
            || generator.metric("workgen_cache_objects{kind=\"Work\""),
            1.0,
        );
    }

    let (lost, cut) = (
        version(&rig),
        caught_up.then(|| rig.proxy.add(Rule::new("", &[], Fault::Cut))),
    );
    rig.restore_etcd().unwrap();
    // The same names and the same generation as in the lost history.
    case.roll_out(1, &parts(&["c", "b"]));
    while caught_up && version(&rig) <= lost + 10 {
        rig.create(&namespace(&unique_name())).unwrap();
    }
    drop(cut);
    case.expect(IN_PROGRESS);
    assert_eq!(
        (case.values(), &case.work("0")["metadata"]["uid"]),
        (vec!["b".into(), "c".into()], &wanted)
    );
    for generator in [&rig.generator, &standby, &shadow] {
        generator.wait_for_log(RELISTED);
        eventually(
            || generator.metric("workgen_cache_objects{kind=\"Work\""),
            2.0,
        );
    }
    eventually(|| shadow.metric("workgen_shadow_findings"), 0.0);
    rig.generator.process.signal("TERM").unwrap();
    case.report(Report::Available);
    case.expect(AVAILABLE);
}

#[test]
fn while_the_hubs_versions_are_behind() {
    restore(false);
}

#[test]
fn when_the_hubs_versions_have_caught_up() {
    restore(true);
}

#[test]
fn while_the_generator_is_frozen_and_the_last_write_was_a_deletion() {
    let hub = Hub::start(&HubOptions {
        crds: crds(),
        without_watch_cache: true,
        ..Default::default()
    })
    .unwrap();
    let mut rig = Rig::on(hub, &[]);
    let case = Case::on(&rig.hub, Scope::Cluster);
    case.place_available(&parts(&["a"]));
    rig.hub.back_up_etcd().unwrap();
    case.roll_out(1, &parts(&["lost"]));
    case.expect(IN_PROGRESS);
    let snapshots = || {
        rig.generator
            .metric("workgen_cache_objects{kind=\"ClusterResourceSnapshot\"")
    };
    let passing = case.publish(2, &parts(&["passing"])).remove(0);
    eventually(snapshots, 3.0);
    rig.hub.delete(&path_of(&passing)).unwrap();
    eventually(snapshots, 2.0);

    let lost = version(&rig.hub);
    rig.generator.process.signal("STOP").unwrap();
    rig.hub.restore_etcd().unwrap();
    while version(&rig.hub) <= lost + 10 {
        rig.hub.create(&namespace(&unique_name())).unwrap();
    }
    rig.generator.process.signal("CONT").unwrap();
    rig.generator.wait_for_log(RELISTED);
    case.report(Report::ApplyFailed);
    case.expect(NOT_APPLIED);
    assert_eq!(case.values(), ["a"]);
}

#[test]
fn a_watch_that_merely_breaks_costs_no_list() {
    let rig = Rig::start(&[]);
    let case = rig.case(Scope::Cluster);
    case.place(&parts(&["a"]));
    for (kind, change) in [
        ("/works", &(|| case.report(Report::Available)) as &dyn Fn()),
        ("memberclusters", &|| case.relabel("x".into())),
    ] {
        rig.settle();
        // With a write of this kind as the newest, it is the witness.
        case.relabel(kind.len().to_string().into());
        let cut = rig
            .proxy
            .add(Rule::new("WATCH", &[kind], Fault::Cut).times(1));
        change();
        cut.wait_for_hits(1).unwrap();
        case.expect(AVAILABLE);
    }
    rig.settle();
    assert!(
        !rig.generator.process.log().contains(RELISTED),
        "{}",
        rig.generator.process.log_tail()
    );
}
