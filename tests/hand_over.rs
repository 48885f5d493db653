//! Displaced objects go home with their UIDs, and a member that rejoins gets them back.

use workgen_testhub::member::Member;

use crate::support::*;

const HOME: &str = "--layout=kubefleet";

/// Part 0 holds b, whose home is the master's Work.
fn displace(case: &Case, spec: Value) -> Member {
    let [a, b, c] = ["a", "b", "c"].map(|name| config_map(name, "1"));
    let mut member = Member::new(&case.name);
    case.publish(0, &[vec![a.clone()], vec![b.clone(), c.clone()]]);
    case.bind(spec);
    case.expect(IN_PROGRESS);
    member.sync(case.hub).unwrap();
    case.roll_out(1, &[vec![a, b], vec![c]]);
    sync_until(&mut member, case.hub, || case.reasons() == AVAILABLE);
    member
}

#[track_caller]
fn sync_until(member: &mut Member, hub: &Hub, is_reached: impl Fn() -> bool) {
    eventually(|| member.sync(hub).is_ok() && is_reached(), true);
}

fn uids(member: &Member) -> Vec<usize> {
    member.objects.values().map(|object| object.uid).collect()
}

/// How many of the Works in a member's namespace have this annotation.
fn annotated(hub: &Hub, cluster: &str, key: &str) -> usize {
    let works = hub
        .list(&collection_path(
            Kind::Work,
            &keys::member_namespace(cluster),
        ))
        .unwrap();
    works
        .iter()
        .filter(|work| work["metadata"]["annotations"][key].is_string())
        .count()
}

#[test]
fn a_hand_over_resumes_after_a_crash_at_each_write_and_leaves_the_status_alone() {
    let mut rig = Rig::start(&[]);
    let case = Case::on(&rig.hub, Scope::Namespaced);
    let mut member = displace(&case, json!({}));
    let (before, version) = (
        uids(&member),
        case.binding()["metadata"]["resourceVersion"].take(),
    );
    rig.generator.process.kill();
    let is_home =
        || member.sync(&rig.hub).is_ok() && annotated(&rig.hub, &case.name, keys::ELSEWHERE) == 0;
    let crashes = crash_after_each_write(&rig.hub, &[HOME], is_home);
    assert!(crashes >= 8, "{crashes}");
    assert_eq!(
        (uids(&member), &member.objects["ConfigMap/b"].work),
        (before, &case.work_name("work"))
    );
    assert_eq!(
        (
            member.applied_works.len(),
            &case.binding()["metadata"]["resourceVersion"]
        ),
        (2, &version)
    );
    cli_on(&rig, &["audit", "--hand-back"]).expect(0);
}

#[test]
fn the_clusters_of_a_placement_take_turns_and_an_offline_one_holds_up_no_other_placement() {
    let mut rig = Rig::start(&[]);
    let [case, other] = [(); 2].map(|()| Case::on(&rig.hub, Scope::Cluster));
    let mut members = vec![displace(&case, json!({}))];
    let mut others_member = displace(&other, json!({}));
    let clusters = [case.name.clone(), unique_name(), unique_name()];
    for cluster in &clusters[1..] {
        rig.hub.add_cluster(cluster, json!({})).unwrap();
        let sibling = Case::named(&rig.hub, Scope::Cluster, cluster);
        rig.hub
            .create(&binding("", cluster, &case.name, cluster))
            .unwrap();
        members.push(Member::new(cluster));
        for revision in 0..2 {
            sibling.roll(json!({"resourceSnapshotName": master_name(&case.name, revision)}));
            sync_until(members.last_mut().unwrap(), &rig.hub, || {
                sibling.reasons() == AVAILABLE
            });
        }
    }
    let before: Vec<_> = members.iter().map(uids).collect();
    rig.generator.process.kill();
    rig.generator = Generator::start(&rig.hub, &rig.proxy.kubeconfig, &[HOME]);

    sync_until(&mut others_member, &rig.hub, || {
        annotated(&rig.hub, &other.name, keys::ELSEWHERE) == 0
    });
    eventually(|| rig.generator.metric("workgen_hand_overs"), 1.0);
    let report = cli_on(&rig, &["audit", "--hand-back", HOME, "-o", "json"])
        .expect(1)
        .json();
    let mut phases: Vec<_> = report["handOvers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|h| h["phase"].to_string())
        .collect();
    phases.sort();
    assert_eq!(phases, [r#""preparing""#, r#""queued""#, r#""queued""#]);
    assert_has(
        &cli_on(&rig, &["explain", &case.name]).expect(0).stdout,
        &["The hand-over of ConfigMap app/b from"],
    );

    let holders = |key| {
        clusters
            .iter()
            .filter(|cluster| annotated(&rig.hub, cluster, key) > 0)
            .count()
    };
    let step = || {
        members
            .iter_mut()
            .for_each(|member| member.sync(&rig.hub).unwrap());
        assert!(rig.generator.metric("workgen_hand_overs") <= 1.0);
        holders(keys::ELSEWHERE)
    };
    eventually(step, 0);
    assert_eq!(members.iter().map(uids).collect::<Vec<_>>(), before);
    eventually(
        || case.events(),
        ["Normal HandOverFinished", "Normal HandOverStarted"],
    );
}

#[test]
fn audit_names_what_a_second_field_manager_would_harm() {
    let case = shared().case(Scope::Cluster);
    displace(&case, json!({"applyStrategy": {"type": "ServerSideApply"}}));
    let audit = || {
        cli_on(case.hub, &["audit", &case.name, "--hand-back"])
            .expect(1)
            .stdout
    };
    assert_has(
        &audit(),
        &[
            "ConfigMap app/b is in",
            "would harm it",
            "serverSideApplyConfig.force",
        ],
    );
    case.roll(json!({"applyStrategy": {"type": "ServerSideApply", "serverSideApplyConfig": {"force": true}}}));
    case.expect(IN_PROGRESS);
    assert!(!audit().contains("would harm it"));

    case.roll(json!({"applyStrategy": null}));
    case.roll_out(
        2,
        &[
            vec![
                config_map("a", "1"),
                config_map("b", &"x".repeat(300 << 10)),
            ],
            vec![],
        ],
    );
    case.expect(IN_PROGRESS);
    assert_has(&audit(), &["would harm it", "above 256 KiB"]);
}

#[test]
fn a_rejoined_member_gets_its_objects_back_or_explain_says_what_to_do() {
    for names_the_owner in [true, false] {
        let case = shared().case(Scope::Cluster);
        let spec = json!({"applyStrategy": {"allowCoOwnership": !names_the_owner}});
        let mut member = displace(&case, spec.clone());
        let before = member.objects.clone();
        case.works()
            .iter()
            .for_each(|work| case.pin(&path_of(work), false));
        case.hub.delete(&case.path()).unwrap();
        eventually(|| case.is_gone(), true);
        case.create(spec);
        case.roll(json!({"resourceSnapshotName": master_name(&case.name, 1)}));
        case.expect(IN_PROGRESS);
        if names_the_owner {
            sync_until(&mut member, case.hub, || case.reasons() == AVAILABLE);
            assert_eq!((&member.objects, case.events()), (&before, Vec::new()));
        } else {
            sync_until(&mut member, case.hub, || case.reasons() == NOT_APPLIED);
            let explained = cli_on(case.hub, &["explain", &case.name]).expect(0).stdout;
            assert_has(
                &explained,
                &["get configmap b -n app", "remove that ownerReference"],
            );
        }
    }
}

#[test]
fn a_hub_of_format_2_keeps_every_works_uid_and_spec() {
    let mut rig = Rig::start(&[]);
    let case = Case::on(&rig.hub, Scope::Cluster);
    displace(&case, json!({}));
    rig.generator.process.kill();
    for work in case.works() {
        rig.hub
            .patch(
                &path_of(&work),
                &json!({"metadata": {"annotations": {keys::ELSEWHERE: null}}}),
            )
            .unwrap();
    }
    let identities = || {
        case.works()
            .iter()
            .map(|work| json!([work["metadata"]["uid"], work["spec"]]))
            .collect::<Vec<_>>()
    };
    let before = identities();
    assert_has(
        &cli_on(&rig, &["audit"]).expect(0).stdout,
        &["1 displaced object"],
    );
    rig.generator = Generator::start(&rig.hub, &rig.proxy.kubeconfig, &[]);
    eventually(|| annotated(&rig.hub, &case.name, keys::ELSEWHERE), 2);
    assert_eq!(
        (identities(), case.reasons(), case.events()),
        (before, AVAILABLE.into(), Vec::new())
    );
}
