//! Objects that change their version, are kept or abandoned, or pass to another placement.

use std::collections::BTreeMap;

use super::*;

const CLAIM: &str = "PersistentVolumeClaim/data";

fn kept(mut object: Value) -> Value {
    object["metadata"]["annotations"] = json!({keys::KEEP: "true"});
    object
}

fn namespace() -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "app"}})
}

fn crd() -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets"},
        "spec": {"group": "x.io", "names": {"kind": "Widget"}},
    })
}

fn widget(version: &str) -> Value {
    json!({"apiVersion": format!("x.io/{version}"), "kind": "Widget", "metadata": {"name": "w", "namespace": "app"}})
}

fn roomy(revisions: &[&[&[Value]]]) -> World {
    let mut world = World::after(&[]);
    world.fleet.policy.max_work_bytes = DEFAULT_MAX_WORK_BYTES;
    for parts in revisions {
        world.roll_out(parts);
        world.settle();
    }
    world
}

fn deleted(mut world: World) -> World {
    world.delete_binding();
    world
}

/// Each object on the member, with the Work that owns it. A `!` marks one that is not the object of the start.
fn on_member(world: &World, start: &World) -> String {
    let describe = |(object, now): (&String, &workgen_testhub::member::Applied)| {
        let is_recreated = start
            .member
            .objects
            .get(object)
            .is_some_and(|before| before.uid != now.uid);
        format!(
            "{}{}={}",
            name_of(&now.manifest),
            if is_recreated { "!" } else { "" },
            now.work
        )
    };
    world
        .member
        .objects
        .iter()
        .map(describe)
        .collect::<Vec<_>>()
        .join(" ")
}

fn go_offline(world: &mut World) {
    world.is_member_online = false;
}

/// Lets the world settle undisturbed, and with each upset at each write. It must always end with this on the member,
/// with no record or stray AppliedWork, and with nothing left to write. Returns the undisturbed world.
#[track_caller]
fn always_ends_with(start: &World, expected: &str) -> World {
    let upsets = [
        ("a conflict", Upset::Conflict),
        ("a crash", Upset::Crash),
        ("a refusal", Upset::Refusal),
        ("the member's write", Upset::Change(World::sync)),
        (
            "the rival's pass",
            Upset::Change(|world| _ = world.as_rival(World::pass)),
        ),
        ("an offline member", Upset::Change(go_offline)),
    ];
    let run = |is_member_quick, upset| {
        let mut world = start.fork();
        (world.is_member_quick, world.upset, world.is_member_online) =
            (is_member_quick, upset, true);
        world.settle();
        assert_eq!(
            world.is_binding_gone,
            start.fleet.binding().is_deleting(),
            "a deletion needs no member"
        );
        world.is_member_online = true;
        world.settle();
        assert_eq!(
            on_member(&world, start),
            expected,
            "{}",
            shape(&world.fleet)
        );
        assert_at_rest(&world);
        world
    };
    for is_member_quick in [false, true] {
        for write in 0..run(is_member_quick, None).writes {
            for (name, upset) in upsets {
                println!(
                    "{name} at write {write}, with a {} member",
                    if is_member_quick { "quick" } else { "slow" }
                );
                run(is_member_quick, Some((write, upset)));
            }
        }
    }
    run(false, None)
}

#[track_caller]
fn assert_at_rest(world: &World) {
    assert_eq!(world.record(), None, "{}", shape(&world.fleet));
    assert!(
        world
            .member
            .applied_works
            .iter()
            .eq(world.fleet.works.keys()),
        "{:?}",
        world.member.applied_works
    );
    let mut restarted = world.fork();
    restarted.settle();
    assert_eq!(restarted.fleet.version, world.fleet.version);
}

/// With a rollback at each write, these objects keep their UID, and all that is wanted ends up applied.
#[track_caller]
fn survives_a_rollback(start: &World, objects: &[&str]) {
    let mut undisturbed = start.fork();
    undisturbed.settle();
    for (write, is_member_quick) in
        (0..undisturbed.writes).flat_map(|write| [(write, false), (write, true)])
    {
        println!(
            "a rollback at write {write}, with a {} member",
            if is_member_quick { "quick" } else { "slow" }
        );
        let mut world = start.fork();
        (world.is_member_quick, world.upset) = (
            is_member_quick,
            Some((write, Upset::Change(World::roll_back))),
        );
        world.settle();
        let uids = |world: &World| {
            BTreeMap::from_iter(
                objects
                    .iter()
                    .map(|it| (*it, world.member.objects[*it].uid)),
            )
        };
        assert_eq!(uids(&world), uids(start));
        assert_eq!(world.reason(), AVAILABLE, "{}", shape(&world.fleet));
        assert_at_rest(&world);
    }
}

#[test]
fn a_change_of_version_keeps_the_object_under_each_strategy() {
    for strategy in [
        Value::Null,
        json!({"type": "ServerSideApply"}),
        json!({"whenToTakeOver": "Never"}),
    ] {
        let mut world = with_strategy(roomy(&[&[&[widget("v1"), small("a")]]]), strategy);
        world.roll_out(&[&[widget("v2")]]);
        always_ends_with(&world, "w=p-work");
        survives_a_rollback(&world, &["Widget/w"]);
    }
    let mut world = roomy(&[&[&[widget("v1")]], &[&[widget("v1"), widget("v2")]]]);
    world.roll_out(&[&[widget("v2")]]);
    always_ends_with(&world, "w=p-work");

    let mut world = with_strategy(roomy(&[&[&[widget("v1")]]]), json!({"type": "ReportDiff"}));
    world.roll_out(&[&[widget("v2")]]);
    world.fleet.change_spec("applyStrategy", Value::Null);
    always_ends_with(&world, "w=p-work");
}

#[test]
fn an_object_stays_while_the_member_lacks_its_new_version() {
    let mut world = roomy(&[&[&[widget("v1")]]]);
    world.member.unserved.insert("x.io/v2".into());
    world.roll_out(&[&[widget("v2")]]);
    let world = always_ends_with(&world, "w=p-work");
    assert_eq!(
        world.fleet.binding().status().failed_placements[0]
            .condition
            .reason,
        "DecodingErred"
    );
    always_ends_with(&deleted(world), "");
}

#[test]
fn a_placement_that_asks_for_nothing_costs_no_further_write() {
    let mut world = roomy(&[&[&[namespace(), small("a"), claim("1")]]]).fork();
    world.roll_out(&[&[namespace(), small("b")]]);
    // The Work, and the status before and after the member's report.
    let world = always_ends_with(&world, "b=p-work app=p-work");
    assert_eq!(world.writes, 3);
    assert_eq!(always_ends_with(&deleted(world), "").writes, 1);
}

#[test]
fn a_kept_object_outlasts_its_revision_and_then_its_placement() {
    let mut world = roomy(&[&[&[
        namespace(),
        crd(),
        small("a"),
        small("b"),
        kept(widget("v1")),
    ]]]);
    world.roll_out(&[&[namespace(), crd(), small("a")]]);
    survives_a_rollback(&world, &["Widget/w", "ConfigMap/a"]);
    let world = always_ends_with(&world, "a=p-work widgets=p-work app=p-work w=");
    assert_eq!(shape(&world.fleet), "p-work[app widgets a]");
    always_ends_with(&deleted(world), "widgets= app= w=");
}

#[test]
fn a_kept_object_outlasts_its_work_with_what_it_needs_from_other_works() {
    let start = roomy(&[&[
        &[namespace(), small("a")],
        &[crd(), small("b"), kept(claim("1"))],
    ]]);
    always_ends_with(&deleted(start.fork()), "app= data=");

    let mut world = start.fork();
    world.roll_out(&[&[namespace(), small("a")]]);
    survives_a_rollback(&world, &[CLAIM]);
    let mut world = always_ends_with(&world, "a=p-work app=p-work data=");
    world.roll_out(&[&[]]);
    always_ends_with(&world, "app= data=");
}

#[test]
fn a_kept_object_keeps_the_namespace_of_another_placement() {
    let mut start = roomy(&[&[&[kept(claim("1")), small("a")]]]);
    start.add_rival(&[namespace(), small("b")], Value::Null);
    let mut world = always_ends_with(&deleted(start.fork()), "b=q-work app=q-work data=");
    world.as_rival(World::delete_binding);
    always_ends_with(&world, "app= data=");
}

#[test]
fn the_mark_counts_as_the_work_last_had_it() {
    let mut world = roomy(&[
        &[&[namespace(), kept(claim("1"))]],
        &[&[namespace(), claim("1")]],
    ]);
    always_ends_with(&deleted(world.fork()), "");
    world.roll_out(&[&[namespace()]]);
    always_ends_with(&world, "app=p-work");
}

#[test]
fn what_is_not_kept_goes_even_if_it_has_drifted_or_is_only_compared() {
    let mut drifted = roomy(&[&[&[small("a"), kept(claim("1"))]]]);
    drifted
        .member
        .drifted
        .extend(["ConfigMap/a".into(), CLAIM.into()]);
    drifted.settle();
    always_ends_with(&deleted(drifted), "data=");

    let compared = with_strategy(
        roomy(&[&[&[small("a"), kept(claim("1"))]]]),
        json!({"type": "ReportDiff"}),
    );
    always_ends_with(&deleted(compared.fork()), "data=");
    // It can't be handed over, so it stays the Work's until that goes.
    let mut world = compared;
    world.roll_out(&[&[small("a")]]);
    let world = always_ends_with(&world, "a=p-work data=p-work");
    always_ends_with(&deleted(world), "data=");
}

#[test]
fn only_the_deletion_of_an_abandoning_placement_leaves_its_objects() {
    let life = |abandons, has_ended| {
        Some(PlacementLife {
            uid: "placement".into(),
            abandons,
            has_ended,
        })
    };
    let mut start = roomy(&[&[&[namespace(), small("a")], &[claim("1")]]]);
    start.placement = life(Some(true), false);
    start.settle();
    for (placement, expected) in [
        (life(None, true), "a= app= data="),
        (None, "a= app= data="),
        (
            Some(PlacementLife {
                uid: "new".into(),
                abandons: Some(false),
                has_ended: false,
            }),
            "a= app= data=",
        ),
        (life(None, false), ""),
        (life(Some(false), true), ""),
    ] {
        let mut world = deleted(start.fork());
        world.placement = placement;
        always_ends_with(&world, expected);
    }
}

#[test]
fn a_new_placement_of_the_same_name_waits_for_the_old_work_and_then_adopts_its_objects() {
    let start = roomy(&[&[&[kept(claim("1"))]]]);
    let mut world = deleted(start.fork());
    go_offline(&mut world);
    world.settle();
    world.fleet.binding = start.fleet.binding.clone();
    world.fleet.binding["metadata"]["uid"] = "new".into();
    world.is_binding_gone = false;
    world.settle();
    assert_eq!(world.reason(), "WorkNotSynchronizedYet");
    always_ends_with(&world, "data=p-work");
}

#[test]
fn objects_pass_to_the_placement_that_was_added_first() {
    let start = roomy(&[&[&[namespace(), small("a"), claim("1")]]]);
    let mut renamed = start.fork();
    renamed.add_rival(&[namespace(), claim("1")], Value::Null);
    let mut world = always_ends_with(&deleted(renamed), "app=q-work data=q-work");
    assert_eq!(world.as_rival(|rival| rival.reason()).unwrap(), AVAILABLE);
    assert_eq!(
        world.fleet.works["q-work"]["spec"]["applyStrategy"],
        Value::Null
    );
    world.as_rival(World::delete_binding);
    always_ends_with(&world, "");

    let mut split = start.fork();
    split.add_rival(&[claim("1")], Value::Null);
    split.roll_out(&[&[namespace(), small("a")]]);
    always_ends_with(&split, "a=p-work app=p-work data=q-work");

    let mut defeated = start.fork();
    defeated.add_rival(&[claim("1")], json!({"whenToTakeOver": "Never"}));
    always_ends_with(&deleted(defeated), "data!=q-work");
}

#[test]
fn a_placement_that_was_refused_an_object_leaves_it_to_its_owner() {
    let mut world = roomy(&[
        &[&[small("a")], &[namespace(), claim("1")]],
        &[&[small("a"), claim("1")], &[namespace()]],
    ]);
    world.add_rival(&[namespace()], Value::Null);
    let mut world = always_ends_with(&going_home(world), "a=p-work app=p-0 data=p-work");
    world.as_rival(World::delete_binding);
    always_ends_with(&world, "a=p-work app=p-0 data=p-work");
}

#[test]
fn an_edit_of_an_object_that_was_handed_over_arrives_unless_someone_else_holds_the_field() {
    let mut start = with_strategy(
        going_home(displaced_in_a_part()),
        json!({"type": "ServerSideApply"}),
    );
    start.roll_out(&[&[small("a"), claim("2")], &[small("b")]]);
    let world = always_ends_with(&start, "a=p-work b=p-0 data=p-work");
    assert_eq!(
        (&world.member.objects[CLAIM].manifest, &*world.reason()),
        (&claim("2"), AVAILABLE)
    );
    assert_eq!(
        world.fleet.works["p-work"]["spec"]["applyStrategy"],
        json!({"type": "ServerSideApply"})
    );

    for contested in [CLAIM, "ConfigMap/a"] {
        let mut world = start.fork();
        world.member.contested.insert(contested.into());
        world.roll_out(&[&[config_map("a", "2"), claim("2")], &[small("b")]]);
        let world = always_ends_with(&world, "a=p-work b=p-0 data=p-work");
        assert_eq!(
            world.member.objects[contested],
            start.member.objects[contested]
        );
    }
}

fn overfull() -> World {
    let mut world = World::after(&[&[&[small("a"), claim("1")]]]);
    world.roll_out(&[&[large("a")], &[claim(&"x".repeat(1500))]]);
    world
}

#[test]
fn a_hand_over_that_the_member_refuses_resumes_by_itself() {
    for start in [overfull(), going_home(displaced_in_a_part())] {
        let mut world = start.fork();
        world.member.refuses_take_overs = true;
        world.settle();
        let attempts = world
            .events
            .iter()
            .filter(|event| **event == NoticeKind::HandOverStarted)
            .count();
        assert!(
            (2..6).contains(&attempts) && world.events.contains(&NoticeKind::HandOverStopped),
            "{:?}",
            world.events
        );
        assert_ne!(world.reason(), "SyncWorkFailed");
        world.member.refuses_take_overs = false;
        world.wait(300);
        world.settle();
        assert_eq!((&*world.reason(), world.marked_works()), (AVAILABLE, 0));
        assert_eq!(
            world.member.objects[CLAIM].uid,
            start.member.objects[CLAIM].uid
        );
        assert_at_rest(&world);
    }
}

#[test]
fn an_overfull_work_goes_on_though_an_object_is_not_applied() {
    let mut drifted = World::after(&[&[&[small("a"), claim("1")]]]);
    drifted
        .member
        .drifted
        .extend([CLAIM.into(), "ConfigMap/a".into()]);
    drifted.settle();
    drifted.roll_out(&[&[large("a")], &[claim(&"x".repeat(1500))]]);
    always_ends_with(&drifted, "a=p-work data=p-0");

    let mut unreported = World::after(&[]);
    go_offline(&mut unreported);
    unreported.roll_out(&[&[small("a"), claim("1")]]);
    unreported.settle();
    unreported.roll_out(&[&[large("a")], &[claim(&"x".repeat(1500))]]);
    unreported.settle();
    assert_eq!(unreported.reason(), "WorkNotSynchronizedYet");
    unreported.is_member_online = true;
    unreported.settle();
    assert_eq!(
        (&*shape(&unreported.fleet), &*unreported.reason()),
        ("p-0[data] p-work[a]", AVAILABLE)
    );
}

#[test]
fn only_an_object_that_consents_is_recreated_to_make_room() {
    let start = |objects: &[Value]| {
        let mut world = World::after(&[&[&[small("a"), small("b")]]]);
        world.edit("p-work", |work| {
            work["metadata"]["finalizers"] = json!([keys::FINALIZER, "someone/else"])
        });
        world.roll_out(&[&objects[..1], &objects[1..]]);
        world
    };
    let world = always_ends_with(&start(&[large("a"), large("b")]), "a=p-work b=p-work");
    assert_eq!(world.reason(), "SyncWorkFailed");
    always_ends_with(
        &start(&[large("a"), consenting(large("b"), "*")]),
        "a=p-work b!=p-0",
    );

    let mut compared = with_strategy(
        World::after(&[&[&[small("a"), small("b")]]]),
        json!({"type": "ReportDiff"}),
    );
    compared.roll_out(&[&[large("a")], &[large("b")]]);
    compared.settle();
    assert_eq!(
        (&*compared.reason(), &compared.events[..]),
        ("AllWorkHaveDiffReported", &[][..])
    );
}

#[test]
fn a_hold_lets_only_the_strategy_through() {
    let start = roomy(&[&[&[small("a")], &[kept(claim("1"))]]]);
    type Change = fn(&mut World);
    let changes: [(Change, &str); 3] = [
        (
            |world| world.roll_out(&[&[small("b")], &[kept(claim("1"))], &[small("c")]]),
            "b=p-work c=p-1 data=p-0",
        ),
        (|world| world.roll_out(&[&[small("a")]]), "a=p-work data="),
        (World::delete_binding, "data="),
    ];
    for (change, expected) in changes {
        let mut world = start.fork();
        world.set_hold(Some("an audit"));
        world.settle();
        assert_eq!((world.writes, &*world.reason()), (0, AVAILABLE));
        change(&mut world);
        world
            .fleet
            .change_spec("applyStrategy", json!({"whenToApply": "IfNotDrifted"}));
        world.settle();
        assert_eq!(
            (shape(&world.fleet), &*world.reason()),
            (shape(&start.fleet), "WorkNotSynchronizedYet")
        );
        assert!(
            world.fleet.binding().held_since().is_some()
                && world.events == [NoticeKind::ClusterHeld]
        );
        let has_strategy = world.fleet.works["p-0"]["spec"]["applyStrategy"].is_object();
        assert_eq!(has_strategy, !world.fleet.binding().is_deleting());
        world.set_hold(None);
        always_ends_with(&world, expected);
    }
}

#[test]
fn a_hold_at_any_write_of_a_hand_over_leaves_no_work_away() {
    let start = going_home(displaced_in_a_part());
    for write in 0..always_ends_with(&start, "a=p-work b=p-0 data=p-work").writes {
        let mut world = start.fork();
        world.upset = Some((write, Upset::Change(|world| world.set_hold(Some("")))));
        world.settle();
        assert_eq!((world.record(), &*world.reason()), (None, AVAILABLE));
        assert!(!on_member(&world, &start).contains('!'));
    }
}
