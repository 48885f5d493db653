//! The stable layout, by example and over seeded sequences of revisions.

use std::collections::BTreeMap;

use workgen_api::keys;

use crate::fleet::*;

fn sized(name: &str, kib: usize) -> Value {
    object(
        if name.starts_with("claim") {
            "PersistentVolumeClaim"
        } else {
            "ConfigMap"
        },
        name,
        &"x".repeat(kib << 10),
    )
}

#[test]
fn each_sequence_has_its_layout() {
    let (a, b) = (|| sized("a", 0), || sized("b", 0));
    for (revisions, expected) in [
        (
            vec![vec![vec![a(), b()]], vec![vec![a()], vec![b()]]],
            "p-0[] p-work[a b]1",
        ),
        (
            vec![vec![vec![a()], vec![b()]], vec![vec![b(), a()]]],
            "p-0[b]1 p-work[a]",
        ),
        (
            vec![
                vec![vec![a()], vec![b()]],
                vec![vec![a(), b()]],
                vec![vec![a()]],
            ],
            "p-work[a]",
        ),
        (
            vec![
                vec![vec![a(), b()]],
                vec![vec![a()], vec![b()]],
                vec![vec![a(), b()]],
            ],
            "p-work[a b]",
        ),
        (
            vec![
                vec![vec![a(), b()]],
                vec![vec![a()], vec![consenting(b(), "p-0")]],
            ],
            "p-0[b] p-work[a]",
        ),
        (
            vec![
                vec![vec![a(), b()]],
                vec![vec![a()], vec![consenting(b(), "p-7")]],
            ],
            "p-0[] p-work[a b]1",
        ),
        (
            vec![
                vec![vec![envelope("e", &[a()])]],
                vec![vec![envelope("f", &[a(), b()])]],
            ],
            "p-work[] f[b] e[a]1",
        ),
        (
            vec![
                vec![vec![sized("b", 700)]],
                vec![vec![sized("a", 700)], vec![sized("b", 700)]],
            ],
            "p-0[a]1 p-work[b]1",
        ),
        (
            vec![
                vec![vec![sized("b", 500)], vec![sized("c", 500)]],
                vec![
                    vec![sized("a", 500)],
                    vec![sized("b", 500), sized("c", 200)],
                ],
            ],
            "p-0[a c]1 p-work[b]1",
        ),
        (
            vec![
                vec![vec![sized("b", 500)], vec![sized("c", 500)]],
                vec![
                    vec![sized("a", 400), sized("c", 410)],
                    vec![sized("b", 500)],
                ],
            ],
            "p-0[c]1 p-1[a]1 p-work[b]1",
        ),
    ] {
        let mut fleet = Fleet::new(Vec::new());
        for parts in revisions {
            fleet.roll_out(parts);
            fleet.serve();
        }
        assert_eq!(shape(&fleet), expected);
    }
}

#[test]
fn a_member_that_has_not_seen_a_drop_still_holds_the_object() {
    let mut fleet = Fleet::new(vec![vec![sized("a", 0)], vec![]]);
    fleet.serve();
    fleet.report("p-work", "Applied=True");
    for parts in [vec![vec![], vec![]], vec![vec![], vec![sized("a", 0)]]] {
        fleet.roll_out(parts);
        fleet.serve();
    }
    assert_eq!(shape(&fleet), "p-0[] p-work[a]1");
}

/// `p-0` holds b, whose home is `p-work`.
fn with_a_displaced_object() -> Fleet {
    let mut fleet = Fleet::served();
    fleet.roll_out(vec![vec![sized("a", 0), sized("b", 0)]]);
    fleet.serve();
    assert_eq!(shape(&fleet), "p-0[b]1 p-work[a]");
    fleet
}

fn is_marked(work: &Value) -> bool {
    work["metadata"]["annotations"][keys::ELSEWHERE].is_string()
}

#[test]
fn only_what_the_layout_left_out_is_put_back() {
    type Change = fn(&mut Fleet);
    let lose: Change = |fleet| drop(fleet.works.remove("p-0"));
    let empty_home: Change =
        |fleet| fleet.work_mut("p-work")["spec"]["workload"]["manifests"] = json!([]);
    let edit_guest: Change =
        |fleet| fleet.work_mut("p-0")["spec"]["workload"]["manifests"][0]["data"]["k"] = "?".into();
    let relabel: Change =
        |fleet| fleet.rules = json!([{"clusterSelector": {}, "overrideType": "Delete"}]);
    for (changes, expected, mismatches) in [
        (&[lose][..], "p-work[a b]", 0),
        (&[empty_home], "p-0[b]1 p-work[]", 1),
        (&[edit_guest], "p-0[b]1 p-work[a]", 1),
        (&[relabel], "p-0[b]1 p-work[a]", 2),
        (&[lose, empty_home], "p-0[b]1 p-work[]", 1),
    ] {
        let mut fleet = with_a_displaced_object();
        changes.iter().for_each(|change| change(&mut fleet));
        fleet.serve();
        let plan = fleet.plan();
        assert_eq!(
            (&*shape(&fleet), plan.notices.len(), plan.is_empty()),
            (expected, mismatches, true)
        );
    }
}

#[test]
fn a_loss_shows_in_the_marks_when_the_revision_is_pruned() {
    let mut fleet = with_a_displaced_object();
    fleet.parts.clear();
    assert_eq!(fleet.plan().outcome, Some(Outcome::InLine));
    fleet.works.remove("p-0");
    assert!(matches!(
        fleet.plan().outcome,
        Some(Outcome::Failed(Failure {
            kind: FailureKind::Lost,
            ..
        }))
    ));
}

#[test]
fn every_work_is_marked_for_as_long_as_one_holds_a_displaced_object() {
    let mut fleet = with_a_displaced_object();
    fleet.roll_out(vec![vec![
        sized("a", 0),
        sized("b", 0),
        envelope("e", &[sized("c", 0)]),
    ]]);
    fleet.serve();
    assert_eq!(
        fleet.works.values().filter(|work| is_marked(work)).count(),
        3
    );
    fleet.roll_out(vec![vec![sized("a", 0), envelope("e", &[sized("c", 0)])]]);
    fleet.serve();
    assert!(!fleet.works.values().any(is_marked));
}

#[test]
fn works_of_format_2_get_the_new_mark_and_nothing_else() {
    let mut fleet = with_a_displaced_object();
    let specs = |fleet: &Fleet| {
        fleet
            .works
            .values()
            .map(|work| work["spec"].clone())
            .collect::<Vec<_>>()
    };
    for work in fleet.works.values_mut() {
        work["metadata"]["annotations"]
            .as_object_mut()
            .unwrap()
            .remove(keys::ELSEWHERE);
    }
    let (before, plan) = (specs(&fleet), fleet.serve());
    assert_eq!(
        plan.writes
            .iter()
            .map(|write| write.cause)
            .collect::<Vec<_>>(),
        [WriteCause::Marks; 2]
    );
    assert!(
        specs(&fleet) == before && plan.notices.is_empty() && fleet.works.values().all(is_marked)
    );
}

#[test]
fn a_full_work_that_does_not_grow_gives_nothing_up() {
    let small = |number| config_map(&format!("c{number:03}"), &"x".repeat(660));
    let mut fleet = Fleet::new(vec![(0..1000).map(small).collect()]);
    fleet.serve();
    let (first, second) = ((0..730).map(small), (730..1000).map(small));
    fleet.roll_out(vec![
        [sized("big", 200)].into_iter().chain(first).collect(),
        second.collect(),
    ]);
    let plan = fleet.serve();
    assert!(
        plan.notices.is_empty() && plan.hand_over.is_none(),
        "{:?}",
        plan.notices
    );
    assert_eq!(
        ["p-work", "p-0"].map(|work| manifests(&fleet.works[work]).len()),
        [1000, 1]
    );
}

/// The sizes are a twentieth of real ones, so that the limit and not KubeFleet's 800 KiB is what fills a Work.
const SPLIT_BYTES: usize = 40 << 10;
const LIMIT_BYTES: usize = 130_000;

/// Sorted, with some in envelopes and some twice, and cut greedily as KubeFleet cuts them.
fn random_revision(random: &mut fastrand::Rng) -> Vec<Vec<Value>> {
    let (mut resources, mut wrapped) = (Vec::new(), [Vec::new(), Vec::new()]);
    for name in ["a", "b", "c", "claim1", "claim2", "d", "e", "f"] {
        let mut object = sized(name, *random.choice(&[0, 0, 3, 10, 22, 35]).unwrap());
        if random.u8(..8) == 0 {
            object = consenting(object, "*");
        }
        let place = random.usize(..12);
        resources.extend((place >= 4).then(|| object.clone()));
        if let 2..=4 = place {
            wrapped[place % 2].push(object);
        }
    }
    resources.extend(
        ["one", "two"]
            .iter()
            .zip(&wrapped)
            .filter(|(_, entries)| !entries.is_empty())
            .map(|(name, entries)| envelope(name, entries)),
    );
    let (mut parts, mut bytes) = (vec![Vec::new()], 0);
    for resource in resources {
        bytes += resource.to_string().len();
        if bytes > SPLIT_BYTES && !parts[parts.len() - 1].is_empty() {
            bytes = resource.to_string().len();
            parts.push(Vec::new());
        }
        parts.last_mut().unwrap().push(resource);
    }
    parts
}

/// The Works that list each object.
fn listings(fleet: &Fleet) -> BTreeMap<String, Vec<String>> {
    let mut listings = BTreeMap::<_, Vec<_>>::new();
    for (name, work) in &fleet.works {
        manifests(work).iter().for_each(|object| {
            listings
                .entry(name_of(object))
                .or_default()
                .push(name.clone())
        });
    }
    listings
}

#[test]
fn over_any_sequence_objects_stay_unless_they_consent() {
    let (mut displaced, mut evicted, mut refused) = (0, 0, 0);
    for seed in 0..16 {
        let (mut random, mut fleet) = (fastrand::Rng::with_seed(seed), Fleet::new(Vec::new()));
        fleet.policy.max_work_bytes = LIMIT_BYTES;
        for round in 0..6 {
            fleet.roll_out(random_revision(&mut random));
            let (before, at) = (listings(&fleet), format!("seed {seed}, round {round}"));
            let rendered = fleet.rendering().works.unwrap();
            let wanted: Vec<_> = rendered
                .iter()
                .flat_map(|work| &work.manifests)
                .map(|manifest| manifest.to_value())
                .collect();
            // A crash after any write or deletion means that the rest is planned anew.
            let mut may_move = Vec::new();
            let outcome = (0..30).find_map(|_| {
                let plan = fleet.plan();
                let moving = moves(
                    &fleet.binding(),
                    &rendered,
                    &fleet.works(),
                    &fleet,
                    &fleet.policy,
                );
                may_move.extend(
                    moving
                        .iter()
                        .filter(|found| found.to_string().contains("is full, to"))
                        .map(|found| found.object.name.clone()),
                );
                assert!(
                    plan.notices
                        .iter()
                        .all(|notice| notice.kind == NoticeKind::ObjectsEvicted),
                    "{at}: {:?}",
                    plan.notices
                );
                if plan.hand_over.is_some() {
                    // That takes a member, which the model has. Here the Works forget their reports instead.
                    fleet
                        .works
                        .values_mut()
                        .for_each(|work| work["status"] = Value::Null);
                    return None;
                }
                let done = random.usize(1..=plan.writes.len() + plan.deletes.len() + 1);
                for write in plan.writes.iter().take(done) {
                    fleet.write(write);
                }
                for work in plan
                    .deletes
                    .iter()
                    .take(done.saturating_sub(plan.writes.len()))
                {
                    fleet.works.remove(work.name());
                }
                plan.is_empty().then_some(plan.outcome)
            });
            let after = listings(&fleet);
            assert!(
                fleet
                    .works
                    .values()
                    .all(|work| work["spec"].to_string().len() <= LIMIT_BYTES),
                "{at}"
            );
            if outcome.unwrap_or_else(|| panic!("{at}: laying out again keeps changing the Works"))
                != Some(Outcome::InLine)
            {
                assert_eq!(after, before, "{at}");
                refused += 1;
                continue;
            }
            assert_eq!(after.values().flatten().count(), wanted.len(), "{at}");
            for (name, works) in &after {
                let copies: Vec<_> = wanted
                    .iter()
                    .filter(|object| name_of(object) == *name)
                    .collect();
                assert_eq!(works.len(), copies.len(), "{at}: {name}");
                let has_stayed = before
                    .get(name)
                    .is_none_or(|before| before.iter().any(|work| works.contains(work)));
                assert!(
                    has_stayed || copies[0]["metadata"]["annotations"].is_object(),
                    "{at}: {name} moved"
                );
            }
            if round == 0 {
                let as_rendered = |work: &std::sync::Arc<WantedWork>| {
                    manifests(&fleet.works[&work.name]).len() == work.manifests.len()
                };
                assert!(
                    fleet.works.len() == rendered.len()
                        && rendered.iter().all(as_rendered)
                        && !shape(&fleet).contains("]1"),
                    "{at}"
                );
            }
            if random.bool() {
                fleet
                    .works
                    .keys()
                    .cloned()
                    .collect::<Vec<_>>()
                    .iter()
                    .for_each(|work| fleet.report(work, "Applied=True"));
                assert!(
                    fleet.plan().is_empty() && fleet.plan().notices.is_empty(),
                    "{at}"
                );
            }
            (displaced, evicted) = (
                displaced
                    + fleet
                        .works()
                        .iter()
                        .map(|work| work.labels.marks.displaced)
                        .sum::<u32>(),
                evicted + may_move.len(),
            );
        }
    }
    assert!(
        displaced > 50 && evicted > 0 && refused > 0,
        "the sequences are too tame: {displaced}, {evicted}, {refused}"
    );
}
