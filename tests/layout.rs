//! Objects keep their identity on the member while their placement changes shape.

use std::collections::BTreeMap;

use workgen_testhub::member::Member;

use crate::support::*;

type Parts = Vec<Vec<Value>>;

const OVERRIDDEN_AVAILABLE: &str =
    "OverriddenSucceeded AllWorkSynced AllWorkHaveBeenApplied AllWorkAreAvailable";

fn sized(name: &str, kib: usize) -> Value {
    config_map(name, &"x".repeat(kib << 10))
}

fn of_kind(kind: &str, mut object: Value) -> Value {
    object["kind"] = kind.into();
    object
}

fn claim(name: &str) -> Value {
    of_kind("PersistentVolumeClaim", sized(name, 0))
}

/// A placement's life, each step with its name.
fn life() -> Vec<(&'static str, Parts)> {
    let (web, data, logs) = (
        of_kind("Deployment", sized("web", 1)),
        claim("data"),
        claim("logs"),
    );
    let (big, more) = (sized("big", 780), sized("more", 55));
    let with = |rest: &[&Value]| {
        vec![
            [&big]
                .iter()
                .chain(rest)
                .copied()
                .cloned()
                .collect::<Vec<_>>(),
        ]
    };
    let wrapped = |name| envelope(name, std::slice::from_ref(&web));
    vec![
        ("start just under the split", with(&[&web])),
        (
            "grow across the split",
            vec![vec![big.clone()], vec![more.clone(), web.clone()]],
        ),
        (
            "add a claim in the second part",
            vec![
                vec![big.clone()],
                vec![more.clone(), data.clone(), web.clone()],
            ],
        ),
        ("shrink back", with(&[&data, &web])),
        (
            "list an object twice",
            with(&[&data, &web, &wrapped("first")]),
        ),
        ("enter an envelope", with(&[&data, &wrapped("first")])),
        (
            "add a claim in an envelope",
            with(&[&data, &envelope("first", &[web.clone(), logs.clone()])]),
        ),
        (
            "rename the envelope",
            with(&[&data, &envelope("second", &[web.clone(), logs.clone()])]),
        ),
        ("leave the envelope", with(&[&data, &logs, &web])),
    ]
}

struct Placed<'a> {
    case: Case<'a>,
    member: Member,
    /// It works during a rollout too, and not only when it is told to sync.
    is_member_online: bool,
    revisions: u32,
}

impl<'a> Placed<'a> {
    fn new(hub: &'a Hub, scope: Scope) -> Self {
        let case = Case::on(hub, scope);
        let patch =
            json!([{"op": "add", "path": "/data/cluster", "value": "${MEMBER-CLUSTER-NAME}"}]);
        hub.create(&namespace_override(&case.name, patch)).unwrap();
        case.create(json!({"clusterResourceOverrideSnapshots": [case.name]}));
        Self {
            member: Member::new(&case.name),
            case,
            is_member_online: false,
            revisions: 0,
        }
    }

    /// Says whether the revision was taken.
    fn roll_out(&mut self, parts: &Parts) -> bool {
        self.case.roll_out(self.revisions, parts);
        self.revisions += 1;
        let verdict = || {
            if self.is_member_online {
                self.member.sync(self.case.hub)?;
            }
            Some(self.case.reasons())
                .filter(|reasons| reasons.contains("AllWorkSynced") || reasons.contains("Failed"))
                .context("none")
        };
        wait_until("a verdict", verdict)
            .unwrap()
            .contains("AllWorkSynced")
    }

    /// Lets the member catch up, and returns the objects that it has deleted and created anew.
    fn sync(&mut self) -> Vec<String> {
        let before = self.member.objects.clone();
        self.member.sync(self.case.hub).unwrap();
        let is_replaced = |(name, now): &(&String, &member::Applied)| {
            before.get(*name).is_some_and(|old| old.uid != now.uid)
        };
        self.member
            .objects
            .iter()
            .filter(is_replaced)
            .map(|(name, _)| name.clone())
            .collect()
    }
}

fn names(parts: &Parts) -> Vec<String> {
    let unwrapped =
        parts
            .iter()
            .flatten()
            .flat_map(|resource| match resource["data"].as_object() {
                Some(entries) if resource["kind"] == "ResourceEnvelope" => {
                    entries.values().collect()
                }
                _ => vec![resource],
            });
    let named = unwrapped.map(|object| {
        (
            format!(
                "{}/{}",
                object["kind"].as_str().unwrap(),
                object["metadata"]["name"].as_str().unwrap()
            ),
            (),
        )
    });
    named.collect::<BTreeMap<_, _>>().into_keys().collect()
}

fn no_object_is_replaced(scope: Scope) {
    let mut rig = Rig::start(&[]);
    let mut placed = Placed::new(&rig.hub, scope);
    for (step, parts) in life() {
        assert!(placed.roll_out(&parts), "{step}");
        assert_eq!(
            (
                placed.sync(),
                placed.member.objects.keys().cloned().collect()
            ),
            (vec![], names(&parts)),
            "{step}"
        );
    }
    placed.case.expect(OVERRIDDEN_AVAILABLE);
    assert_eq!(rig.generator.metric("workgen_displaced_objects"), 2.0);
    let audit = cli_on(&rig, &["audit"]).expect(0).stdout;
    assert_has(
        &audit,
        &[
            "2 displaced objects",
            "PersistentVolumeClaim app/data is in Work",
            "would delete it at once",
        ],
    );
    cli_on(&rig, &["audit", "--hand-back"]).expect(1);
    let placement = [placed.case.namespace, "/", &placed.case.name].concat();
    let explained = cli_on(
        &rig,
        &[
            "explain",
            placement.trim_start_matches('/'),
            "--cluster",
            &placed.case.name,
        ],
    )
    .expect(0);
    assert_has(
        &explained.stdout,
        &["PersistentVolumeClaim app/logs is in Work"],
    );

    // The member is offline for two revisions, and the controller is killed between two writes of the second.
    let [data, logs] = ["data", "logs"].map(claim);
    let web = of_kind("Deployment", sized("web", 2));
    assert!(placed.roll_out(&vec![
        vec![sized("a", 700)],
        vec![sized("big", 780), data.clone(), logs.clone(), web.clone()]
    ]));
    let grown = vec![
        vec![sized("a", 700)],
        vec![sized("b", 600)],
        vec![sized("big", 780)],
        vec![data, logs, web],
    ];
    let held = rig
        .proxy
        .add(Rule::new("PUT", &[&placed.case.work_path("work")], Fault::Hold).times(1));
    placed.case.roll_out(placed.revisions, &grown);
    held.wait_for_hits(1).unwrap();
    rig.generator.process.kill();
    rig.generator = Generator::start(&rig.hub, &rig.proxy.kubeconfig, &[]);
    eventually(|| placed.case.reasons().contains("AllWorkSynced"), true);
    assert_eq!(
        (
            placed.sync(),
            placed.member.objects.keys().cloned().collect()
        ),
        (vec![], names(&grown))
    );
    assert_eq!(placed.case.events(), [""; 0]);

    rig.hub.delete(&placed.case.path()).unwrap();
    eventually(|| placed.case.is_gone(), true);
    placed.sync();
    assert!(placed.case.works().is_empty() && placed.member.objects.is_empty());
}

#[test]
fn no_object_of_a_cluster_scoped_placement_is_replaced() {
    no_object_is_replaced(Scope::Cluster);
}

#[test]
fn no_object_of_a_namespaced_placement_is_replaced() {
    no_object_is_replaced(Scope::Namespaced);
}

#[test]
fn with_kubefleets_layout_the_same_life_loses_objects_or_is_refused() {
    let rig = Rig::start(&["--layout=kubefleet"]);
    for scope in [Scope::Cluster, Scope::Namespaced] {
        let mut placed = Placed::new(&rig.hub, scope);
        let fates: Vec<_> = life()[..4]
            .iter()
            .map(|(_, parts)| (placed.roll_out(parts), placed.sync().join(" ")))
            .collect();
        assert_eq!(
            fates,
            [
                (true, ""),
                (true, "Deployment/web"),
                (true, ""),
                (false, "")
            ]
            .map(|(taken, lost)| (taken, lost.into()))
        );
        placed.case.expect_message(
            "OverriddenSucceeded SyncWorkFailed",
            "PersistentVolumeClaim app/data would move",
        );
    }
}

#[test]
fn an_overfull_work_recreates_only_what_it_cannot_hand_over_and_what_consents() {
    for (can_hand_over, consents) in [(true, false), (false, true), (false, false)] {
        let mut placed = Placed::new(&shared().hub, Scope::Cluster);
        assert!(placed.roll_out(&vec![vec![sized("a", 1), sized("b", 1)]]));
        placed.sync();
        placed.case.expect(OVERRIDDEN_AVAILABLE);
        placed.is_member_online = true;
        if !can_hand_over {
            let finalizers =
                json!({"metadata": {"finalizers": [keys::FINALIZER, "example.com/other"]}});
            placed
                .case
                .hub
                .patch(&placed.case.work_path("work"), &finalizers)
                .unwrap();
        }
        let mut larger = sized("b", 710);
        if consents {
            larger["metadata"]["annotations"] = json!({keys::ALLOW_RECREATE: "*"});
        }
        assert_eq!(
            placed.roll_out(&vec![vec![sized("a", 700)], vec![larger]]),
            can_hand_over || consents
        );
        if can_hand_over {
            placed.sync();
            let uids: Vec<_> = placed
                .member
                .objects
                .values()
                .map(|object| object.uid)
                .collect();
            assert_eq!((uids, placed.case.works().len()), (vec![1, 2], 2));
            eventually(
                || placed.case.events(),
                ["Normal HandOverFinished", "Normal HandOverStarted"],
            );
        } else if consents {
            placed.sync();
            assert_eq!(
                placed
                    .member
                    .objects
                    .values()
                    .map(|object| object.uid)
                    .collect::<Vec<_>>(),
                [1, 3]
            );
        } else {
            let message = placed.case.expect_message(
                "OverriddenSucceeded SyncWorkFailed",
                "ConfigMap app/b would move",
            );
            assert_has(&message, &["which is full", keys::ALLOW_RECREATE]);
        }
    }
}
