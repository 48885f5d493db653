//! The layout and the hand-over beside a member that keeps owners, with something going wrong at every write.

mod sparing;
mod world;

use workgen_api::keys;

use self::world::{Upset, World};
use crate::fleet::*;

const AVAILABLE: &str = "AllWorkAreAvailable";

fn small(name: &str) -> Value {
    config_map(name, "1")
}

/// Two of these overfill a Work.
fn large(name: &str) -> Value {
    config_map(name, &"x".repeat(1400))
}

fn claim(value: &str) -> Value {
    object("PersistentVolumeClaim", "data", value)
}

/// The rendered `p-0` holds the claim, whose home is `p-work`.
fn displaced_in_a_part() -> World {
    World::after(&[
        &[&[small("a")], &[small("b"), claim("1")]],
        &[&[small("a"), claim("1")], &[small("b")]],
    ])
}

/// `p-0` exists only to hold the claim.
fn displaced_in_an_extra_work() -> World {
    World::after(&[
        &[&[small("a")], &[claim("1")]],
        &[&[claim("1"), small("a")]],
    ])
}

fn going_home(mut world: World) -> World {
    world.fleet.policy.layout = Layout::KubeFleet;
    world
}

fn with_strategy(mut world: World, strategy: Value) -> World {
    world.fleet.change_spec("applyStrategy", strategy);
    world.settle();
    world
}

fn rejoined(mut world: World) -> World {
    world.fleet.works.clear();
    world.fleet.change_spec("state", "Bound".into());
    world
}

fn upsets() -> Vec<(&'static str, Upset)> {
    let new_revision = |world: &mut World| {
        let mut parts = world.fleet.parts.clone();
        parts.push(vec![small("new")]);
        world.fleet.roll_out(parts);
    };
    let report_diff = |world: &mut World| {
        world.fleet.change_spec(
            "applyStrategy",
            json!({"type": "ReportDiff", "whenToTakeOver": "Never"}),
        );
    };
    let mut upsets = vec![
        ("a conflict", Upset::Conflict),
        ("a crash", Upset::Crash),
        ("a refusal", Upset::Refusal),
        ("the finalizer's return", Upset::Change(World::sync)),
        ("a rollback", Upset::Change(World::roll_back)),
        ("a new revision", Upset::Change(new_revision)),
        ("ReportDiff", Upset::Change(report_diff)),
        (
            "the binding's deletion",
            Upset::Change(World::delete_binding),
        ),
    ];
    upsets.extend((0..3).map(|position| ("a deleted Work", Upset::DeletedWork(position))));
    upsets
}

/// Lets the world settle once undisturbed, and once for each upset at each write. `may_be_recreated` names the objects
/// that may lose their UID. Returns the undisturbed world.
fn survives_every_upset(start: &World, expected: &str, may_be_recreated: &[&str]) -> World {
    let run = |is_member_quick, upset| {
        let mut world = start.fork();
        (world.is_member_quick, world.upset) = (is_member_quick, upset);
        world.settle();
        world
    };
    for is_member_quick in [false, true] {
        let undisturbed = run(is_member_quick, None);
        assert_eq!(shape(&undisturbed.fleet), expected);
        for write in 0..undisturbed.writes {
            for (name, upset) in upsets() {
                println!(
                    "{name} at write {write}, with a {} member",
                    if is_member_quick { "quick" } else { "slow" }
                );
                let mut world = run(is_member_quick, Some((write, upset)));
                check_the_end(start, &mut world, name, may_be_recreated);
                if ["a conflict", "a crash", "the finalizer's return"].contains(&name) {
                    assert_eq!(shape(&world.fleet), expected);
                    assert!(undisturbed.has_been_false || !world.has_been_false);
                }
            }
        }
    }
    let mut undisturbed = run(false, None);
    check_the_end(start, &mut undisturbed, "nothing", may_be_recreated);
    undisturbed
}

fn check_the_end(start: &World, world: &mut World, upset: &str, may_be_recreated: &[&str]) {
    if world.is_binding_gone {
        assert!(world.fleet.works.is_empty());
        // A member that has rejoined keeps the objects of any Work that it doesn't see again.
        let is_clean = world.member.objects.is_empty() && world.member.applied_works.is_empty();
        return assert!(
            is_clean || start.fleet.works.is_empty(),
            "{:?}",
            world.member.applied_works
        );
    }
    if upset == "a rollback"
        && world.fleet.policy.layout == Layout::KubeFleet
        && world.was_home_when_struck
    {
        // From then on that layout moves objects as KubeFleet does.
        return assert_eq!((world.marked_works(), world.record()), (0, None));
    }
    if world.fleet.binding().reports_diff() {
        assert_eq!(world.reason(), "AllWorkHaveDiffReported");
        world.fleet.change_spec(
            "applyStrategy",
            start.fleet.binding["spec"]["applyStrategy"].clone(),
        );
        world.settle();
    }
    // Without the record, only the strategy can let the member take over what the giver owned. `explain` says so.
    if upset == "a deleted Work"
        && world.fleet.binding["spec"]["applyStrategy"]["whenToTakeOver"] == "Never"
    {
        world.fleet.change_spec("applyStrategy", Value::Null);
        world.settle();
    }
    let at = shape(&world.fleet);
    assert_eq!(
        (&*world.reason(), world.record()),
        (AVAILABLE, None),
        "{at}"
    );
    assert!(world.is_honest(world.fleet.binding().status()), "{at}");
    assert!(!world.events.contains(&NoticeKind::WorkMismatch), "{at}");
    if world.fleet.policy.layout == Layout::KubeFleet {
        assert_eq!(world.marked_works(), 0, "{at}");
    }
    if upset != "a deleted Work" {
        assert!(
            world
                .member
                .applied_works
                .iter()
                .eq(world.fleet.works.keys()),
            "{:?}",
            world.member.applied_works
        );
    }

    let (wanted, was_wanted) = (world.wanted(), start.wanted());
    for (object, before) in &start.member.objects {
        let name = object.split('/').nth(1).unwrap();
        let is_exempt = world.forfeited.contains(name) || may_be_recreated.contains(&name);
        if wanted.contains(name) && was_wanted.contains(name) && !is_exempt {
            assert_eq!(
                world.member.objects[object].uid, before.uid,
                "{object} was recreated: {at}"
            );
        }
    }

    let mut restarted = world.fork();
    restarted.settle();
    assert_eq!(restarted.writes, 0, "{at}");
}

#[test]
fn a_growing_revision_moves_nothing() {
    let mut world = World::after(&[&[&[small("a"), claim("1")]]]);
    world.roll_out(&[&[small("a")], &[small("b"), claim("2")]]);
    survives_every_upset(&world, "p-0[b] p-work[a data]1", &[]);
}

#[test]
fn an_object_whose_work_was_deleted_is_placed_again() {
    for (mut world, expected) in [
        (displaced_in_an_extra_work(), "p-work[data a]"),
        (displaced_in_a_part(), "p-0[b] p-work[a data]"),
    ] {
        world.delete_work("p-0");
        world.sync();
        survives_every_upset(&world, expected, &[]);
    }
}

#[test]
fn a_revision_that_drops_an_object_may_break_off_and_be_rolled_back() {
    let mut world = displaced_in_a_part();
    world.roll_out(&[&[small("a")], &[small("b")]]);
    survives_every_upset(&world, "p-0[b] p-work[a]", &[]);

    world.upset = Some((world.writes, Upset::Crash));
    world.pass();
    world.sync();
    assert_eq!(
        (shape(&world.fleet), world.member.objects.len()),
        ("p-0[b] p-work[a]".into(), 2)
    );
    world.roll_back();
    survives_every_upset(&world, "p-0[b] p-work[a data]", &[]);
}

#[test]
fn a_consenting_object_gets_home() {
    let mut world = displaced_in_a_part();
    world.roll_out(&[
        &[small("a"), consenting(claim("1"), "p-work")],
        &[small("b")],
    ]);
    survives_every_upset(&world, "p-0[b] p-work[a data]", &["data"]);

    // Here the gaining Work is written first, so the member names the other as the owner for a while.
    let mut world = World::after(&[&[&[small("a"), claim("1")], &[small("b")]]]);
    world.roll_out(&[&[small("a")], &[small("b"), consenting(claim("1"), "*")]]);
    survives_every_upset(&world, "p-0[b data] p-work[a]", &["data"]);
}

#[test]
fn a_consenting_object_that_is_not_applied_stays() {
    let mut world = displaced_in_a_part();
    world
        .member
        .drifted
        .insert("PersistentVolumeClaim/data".into());
    world.settle();
    world.roll_out(&[&[small("a"), consenting(claim("1"), "*")], &[small("b")]]);
    world.settle();
    world.member.drifted.clear();
    world.settle();
    assert_eq!(
        (&*shape(&world.fleet), &*world.reason()),
        ("p-0[data b]1 p-work[a]", AVAILABLE)
    );
}

#[test]
fn a_member_that_rejoins_gets_its_objects_back() {
    survives_every_upset(
        &rejoined(displaced_in_a_part()),
        "p-0[data b]1 p-work[a]",
        &[],
    );
    survives_every_upset(
        &going_home(rejoined(displaced_in_a_part())),
        "p-0[b] p-work[a data]",
        &[],
    );
}

#[test]
fn objects_are_handed_home_and_the_binding_stays_true() {
    let never = with_strategy(
        displaced_in_an_extra_work(),
        json!({"whenToTakeOver": "Never"}),
    );
    for (world, expected) in [
        (displaced_in_a_part(), "p-0[b] p-work[a data]"),
        (never, "p-work[data a]"),
    ] {
        let world = survives_every_upset(&going_home(world), expected, &[]);
        assert_eq!(
            world.events,
            [NoticeKind::HandOverStarted, NoticeKind::HandOverFinished]
        );
        assert!(!world.has_been_false);
    }
}

#[test]
fn works_that_are_full_of_each_others_objects_swap_them_through_a_spare() {
    let world = World::after(&[
        &[&[large("a")], &[large("b")]],
        &[&[large("b")], &[large("a")]],
    ]);
    assert_eq!(shape(&world.fleet), "p-0[b]1 p-work[a]1");
    assert!(!survives_every_upset(&going_home(world), "p-0[a] p-work[b]", &[]).has_been_false);
}

#[test]
fn an_overfull_work_hands_over_even_a_guarded_object() {
    let mut world = World::after(&[&[&[small("a"), claim("1")]]]);
    world.roll_out(&[&[large("a")], &[claim(&"x".repeat(1500))]]);
    let world = survives_every_upset(&world, "p-0[data] p-work[a]", &[]);
    assert!(!world.events.contains(&NoticeKind::ObjectsEvicted));
}

#[test]
fn no_hand_over_starts_for_what_is_not_applied() {
    let mut drifted = displaced_in_a_part();
    drifted
        .member
        .drifted
        .insert("PersistentVolumeClaim/data".into());
    drifted.settle();
    for world in [
        drifted,
        with_strategy(displaced_in_a_part(), json!({"type": "ReportDiff"})),
    ] {
        let mut world = going_home(world.fork());
        world.settle();
        assert_eq!(world.writes, 0);
        let fleet = &world.fleet;
        let found = displaced(
            &fleet.binding(),
            Some(&fleet.rendering()),
            &fleet.works(),
            fleet,
        );
        assert!(
            matches!(
                found[..],
                [Displaced {
                    obstacle: Some(_),
                    ..
                }]
            ),
            "{found:?}"
        );
    }
}

#[test]
fn an_offline_member_delays_its_hand_over_and_no_rollout() {
    let mut world = going_home(displaced_in_a_part());
    world.is_member_online = false;
    world.settle();
    assert!(
        world.record().is_some()
            && world.fleet.works["p-0"]["metadata"]["finalizers"][0] == keys::FINALIZER
    );
    world.roll_out(&[&[small("a"), claim("2")], &[small("b")]]);
    world.settle();
    assert_eq!(
        (&*shape(&world.fleet), &*world.reason()),
        ("p-0[data b]1 p-work[a]", "ApplyInProgress")
    );
    world.is_member_online = true;
    world.settle();
    assert_eq!(shape(&world.fleet), "p-0[b] p-work[a data]");
}

#[test]
fn a_cluster_that_is_less_healthy_afterwards_keeps_the_turn_until_it_is_well() {
    let mut world = going_home(displaced_in_a_part().fork());
    world.upset = Some((
        3,
        Upset::Change(|world| world.member.drifted.extend(["ConfigMap/b".into()])),
    ));
    world.settle();
    assert!(
        world.record().is_some() && world.events.contains(&NoticeKind::HandOverStopped),
        "{:?}",
        world.events
    );
    assert_eq!(world.reason(), "NotAllWorkHaveBeenApplied");
    world.member.drifted.clear();
    world.settle();
    assert_eq!((world.record(), &*world.reason()), (None, AVAILABLE));
}

#[test]
fn a_record_of_format_3_is_finished() {
    let mut world = going_home(displaced_in_a_part());
    world.pass();
    let record = world.record().unwrap();
    let giver = world.fleet.works["p-0"]["metadata"].clone();
    let shell = json!({"metadata": {"labels": giver["labels"], "annotations": giver["annotations"]}, "spec": {"workload": {}}});
    let object = json!({"group": "", "version": "v1", "kind": "PersistentVolumeClaim", "namespace": "app", "name": "data"});
    let as_stored = json!({
        "purpose": "home",
        "giver": {"name": "p-0", "uid": giver["uid"], "generation": giver["generation"], "shell": shell},
        "transfers": [{"object": object, "to": "p-work"}],
        "bindingGeneration": world.fleet.binding().generation(),
        "applyStrategy": null,
        "works": ["p-0", "p-work"],
        "health": "available",
    });
    world.edit(&record, |work| {
        work["metadata"]["annotations"][keys::HAND_OVER] = as_stored.to_string().into()
    });
    let world = survives_every_upset(&world, "p-0[b] p-work[a data]", &[]);
    assert_eq!(world.events, [NoticeKind::HandOverFinished]);
}
