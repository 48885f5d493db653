//! Objects that outlast their Work, on a real API server and with a member that keeps owners.

use workgen_testhub::member::Member;

use crate::support::*;

/// Each object on the member, with its UID and its owner, once neither side has anything left to do.
fn at_rest(member: &mut Member, case: &Case, works: usize) -> Vec<String> {
    let count = || {
        member.sync(case.hub).unwrap();
        case.works().len()
    };
    eventually(count, works);
    member
        .objects
        .iter()
        .map(|(name, object)| format!("{name} {} {}", object.uid, object.work))
        .collect()
}

fn member_of(case: &Case) -> Member {
    Member::new(case.binding()["spec"]["targetCluster"].as_str().unwrap())
}

#[test]
fn a_kept_object_and_a_new_version_survive_lost_replies() {
    let case = shared().case(Scope::Cluster);
    let mut kept = config_map("kept", "1");
    kept["metadata"]["annotations"] = json!({keys::KEEP: "true"});
    let widget =
        |version: &str| json!({"apiVersion": version, "kind": "Widget", "metadata": {"name": "w"}});
    case.place(&[vec![kept.clone(), widget("x.io/v1")]]);
    let mut member = member_of(&case);
    let before = at_rest(&mut member, &case, 1);

    let _lost = case.fault("PUT", "work/status", Fault::LoseReply, 1);
    case.roll_out(1, &[vec![kept, widget("x.io/v2")]]);
    case.expect(IN_PROGRESS);
    assert_eq!(at_rest(&mut member, &case, 1), before);

    let _also_lost = case.fault("POST PUT DELETE", "/works", Fault::LoseReply, 3);
    case.hub.delete(&case.path()).unwrap();
    eventually(|| case.is_gone(), true);
    assert_eq!(at_rest(&mut member, &case, 0), ["ConfigMap/kept 1 "]);
    assert!(member.applied_works.is_empty());
}

#[test]
fn the_wish_to_abandon_outlasts_its_field_and_a_restart() {
    let hub = empty_hub();
    hub.install(&[playground::lenient_crd(
        "ClusterResourcePlacement",
        "Cluster",
    )])
    .unwrap();
    let mut rig = Rig::on(hub, &[]);
    let policy = |policy: Value| json!({"spec": {"strategy": {"deleteStrategy": {"propagationPolicy": policy}}}});
    // What the placement says after `Abandon`, whether it is deleted too, and whether its object then stays.
    for (name, later, is_deleted, stays) in [
        ("erased", Value::Null, true, true),
        ("revoked", json!("Delete"), true, false),
        ("dropped", Value::Null, false, false),
    ] {
        let placement = path_of(
            &rig.create(&object(Kind::ClusterResourcePlacement, "", name, json!({})))
                .unwrap(),
        );
        rig.add_cluster(name, json!({})).unwrap();
        let case = Case::named(&rig.hub, Scope::Cluster, name);
        case.place(&parts(&["a"]));
        let mut member = member_of(&case);
        at_rest(&mut member, &case, 1);
        let is_noted = || case.binding()["metadata"]["annotations"][keys::ABANDON].is_string();
        rig.patch(&placement, &policy("Abandon".into())).unwrap();
        rig.patch(&placement, &policy(Value::Null)).unwrap();
        eventually(is_noted, true);
        rig.patch(&placement, &policy(later.clone())).unwrap();
        eventually(is_noted, later.is_null());

        rig.generator.process.kill();
        if is_deleted {
            rig.delete(&placement).unwrap();
        }
        rig.delete(&case.path()).unwrap();
        rig.generator = Generator::start(&rig.hub, &rig.proxy.kubeconfig, &[]);
        if stays {
            // The binding is gone, but only our controller can finish the release, so the way back must wait.
            eventually(|| case.is_gone(), true);
            let report = cli_on(&rig, &["audit", "--hand-back", "-o", "json"])
                .expect(1)
                .json();
            assert_eq!(report["guardedWorks"], 1);
            assert_eq!(report["handOvers"][0]["phase"], "releasing");
        }
        assert_eq!(
            at_rest(&mut member, &case, 0).len(),
            usize::from(stays),
            "{name}"
        );
    }
}
