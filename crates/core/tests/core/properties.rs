//! What must hold of the core for any input, tried on seeded random ones.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};
use workgen_api::{BindingStatus, ConditionStatus, Metadata, keys};
use workgen_core::{overrides::Override, *};

/// What a binding asks for: each part's manifests by number, with those from 6 on in an envelope.
#[derive(Clone, Debug)]
struct Wish {
    index: u8,
    parts: Vec<Vec<u8>>,
    strategy: Option<&'static str>,
    patched: bool,
}

fn wish() -> impl Strategy<Value = Wish> {
    let parts = prop::collection::vec(prop::collection::vec(0..9u8, 0..5), 1..4);
    let strategy = prop::option::of(prop::sample::select(&["ClientSideApply", "ReportDiff"][..]));
    (0..3u8, parts, strategy, any::<bool>()).prop_map(|(index, parts, strategy, patched)| Wish {
        index,
        parts,
        strategy,
        patched,
    })
}

fn manifest(number: &u8) -> Value {
    let kind = if *number == 0 {
        "PersistentVolumeClaim"
    } else {
        "ConfigMap"
    };
    let metadata = json!({"name": format!("m{number}"), "namespace": "app", "labels": {}});
    json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "n": f64::from(*number) / 2.0, "text": "<&>"})
}

impl Wish {
    fn binding(&self, status: &BindingStatus) -> Binding {
        let overrides: &[_] = if self.patched { &["o"] } else { &[] };
        let binding = json!({
            "apiVersion": "v", "kind": "k", "status": status,
            "metadata": {"name": "b", "generation": 7, "labels": {keys::PLACEMENT: "p"}},
            "spec": {
                "state": "Bound", "targetCluster": "c", "resourceSnapshotName": format!("p-{}-snapshot", self.index),
                "clusterResourceOverrideSnapshots": overrides, "applyStrategy": self.strategy.map(|type_| json!({"type": type_})),
            },
        });
        Binding::decode(&binding.to_string()).unwrap()
    }

    /// `reversed` changes the order in which the parts are found.
    fn render(&self, reversed: bool) -> Rendering {
        let meta = |position: usize| {
            let labels = [
                (keys::PLACEMENT.into(), "p".into()),
                (keys::RESOURCE_INDEX.into(), self.index.to_string()),
            ];
            let annotations = [
                (keys::PART_COUNT.into(), self.parts.len().to_string()),
                (keys::SUBINDEX.into(), position.to_string()),
            ];
            let name = position.to_string();
            Arc::new(SnapshotMeta::new(Metadata {
                name,
                labels: labels.into(),
                annotations: annotations.into(),
                ..Default::default()
            }))
        };
        let mut metas: Vec<_> = (0..self.parts.len()).map(meta).collect();
        if reversed {
            metas.reverse();
        }
        let revision = Revision::assemble(&meta(0), &metas).unwrap();
        let body = |part: &Part| {
            let numbers = &self.parts[part.meta.key.name().parse::<usize>().unwrap()];
            let mut body = PartBody::default();
            numbers
                .iter()
                .filter(|number| **number < 6)
                .for_each(|number| body.add(manifest(number)));
            let data: BTreeMap<_, _> = numbers
                .iter()
                .filter(|n| **n >= 6)
                .map(|n| (n.to_string(), manifest(n)))
                .collect();
            let metadata = json!({"name": format!("e{}", part.meta.key), "namespace": "app"});
            if !data.is_empty() {
                body.add(json!({"apiVersion": "placement.kubernetes-fleet.io/v1", "kind": "ResourceEnvelope", "metadata": metadata, "data": data}));
            }
            Arc::new(body)
        };
        let spec = json!({
            "clusterResourceSelectors": [{"version": "v1", "kind": "Namespace", "name": "app"}],
            "policy": {"overrideRules": [{"clusterSelector": {}, "jsonPatchOverrides": [
                {"op": "add", "path": "/metadata/labels/at", "value": "${MEMBER-CLUSTER-NAME}"},
            ]}]},
        });
        let patch = Arc::new(Override {
            key: Key::new("", "o"),
            spec: serde_json::from_value(spec).unwrap(),
        });
        let inputs = Inputs {
            bodies: revision.parts.iter().map(body).collect(),
            revision,
            overrides: self.patched.then_some(patch).into_iter().collect(),
        };
        render(
            &self.binding(&Default::default()),
            &inputs,
            &Cluster {
                name: "c".into(),
                ..Default::default()
            },
            &Policy::default(),
            &(),
        )
    }
}

/// The Works as JSON. They are decoded afresh at each look, as by a process that didn't write them.
#[derive(Default)]
struct Stored(BTreeMap<Key, Value>);

impl Hub for Stored {
    fn work(&self, key: &Key) -> Option<Arc<Work>> {
        Some(Arc::new(
            Work::decode(
                &self.0.get(key)?.to_string(),
                &Policy::default().guard,
                None,
            )
            .unwrap(),
        ))
    }

    fn has_binding(&self, _: &Key) -> bool {
        true
    }

    fn binding(&self, _: &Key) -> Option<Arc<Binding>> {
        None
    }

    fn works_in(&self, _: &str) -> Vec<Arc<Work>> {
        self.0.keys().filter_map(|key| self.work(key)).collect()
    }

    fn hold(&self, _: &str) -> Option<String> {
        None
    }
}

impl Stored {
    fn works(&self) -> Vec<Arc<Work>> {
        self.0.keys().filter_map(|key| self.work(key)).collect()
    }

    fn serve(&mut self, wish: &Wish, policy: &Policy) -> Plan {
        let binding = wish.binding(&Default::default());
        let plan = plan(&binding, &wish.render(false), &self.works(), self, policy);
        for write in &plan.writes {
            let stored = self.0.get(&write.key).map(Value::to_string);
            self.0.insert(
                write.key.clone(),
                serde_json::from_slice(&write.body(stored.as_deref()).unwrap()).unwrap(),
            );
        }
        self.0
            .retain(|key, _| plan.deletes.iter().all(|work| work.key != *key));
        plan
    }

    fn manifests(&self) -> Vec<(Key, Value)> {
        self.0
            .iter()
            .map(|(key, work)| (key.clone(), work["spec"]["workload"].clone()))
            .collect()
    }

    /// Each Work is at generation 2, and gets a status and a generation that its conditions observed.
    fn reported(wish: &Wish, reports: &[(&str, i64)]) -> Vec<Arc<Work>> {
        let mut hub = Self::default();
        hub.serve(wish, &Policy::default());
        for (work, (status, generation)) in hub.0.values_mut().zip(reports) {
            let conditions = ["Applied", "Available", "DiffReported"].map(|type_| {
                json!({"type": type_, "status": status, "reason": "R", "observedGeneration": generation, "lastTransitionTime": "t"})
            });
            let diff = json!({"observationTime": work["metadata"]["name"], "firstDiffedObservedTime": "t"});
            let entry = json!({"identifier": {"name": "same"}, "conditions": conditions, "diffDetails": diff});
            work["metadata"]["generation"] = 2.into();
            work["status"] = json!({"conditions": conditions, "manifestConditions": [entry]});
        }
        hub.works()
    }
}

fn reports() -> impl Strategy<Value = Vec<(&'static str, i64)>> {
    let status = prop::sample::select(&["True", "True", "True", "True", "False", "Unknown"][..]);
    prop::collection::vec((status, prop::sample::select(&[2, 2, 2, 2, 1, 3][..])), 6)
}

fn summary(wish: &Wish, stored: &BindingStatus, works: &[Arc<Work>], second: i64) -> BindingStatus {
    summarize(
        &wish.binding(stored),
        &Outcome::InLine,
        works,
        &[],
        Timestamp::from_second(second).unwrap(),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 200, ..Default::default() })]

    #[test]
    fn rendering_is_deterministic(wish in wish()) {
        prop_assert_eq!(format!("{:?}", wish.render(false).works.unwrap()), format!("{:?}", wish.render(true).works.unwrap()));
    }

    #[test]
    fn planning_twice_plans_nothing(wishes in prop::collection::vec(wish(), 1..4), repair in any::<bool>()) {
        let policy = if repair { audit::repairing(&Policy::default()) } else { Policy::default() };
        let mut hub = Stored::default();
        for wish in &wishes {
            let (first, second) = (hub.serve(wish, &policy), hub.serve(wish, &policy));
            let writes = |plan: &Plan| plan.writes.iter().map(|write| (write.key.clone(), write.cause)).collect::<Vec<_>>();
            prop_assert!(second.is_empty(), "{:?}, then {:?} and {} deletions", writes(&first), writes(&second), second.deletes.len());
            prop_assert_eq!(first.outcome, second.outcome);
        }
    }

    #[test]
    fn no_wanted_work_is_deleted(wishes in prop::collection::vec(wish(), 1..5), repair in any::<bool>()) {
        let policy = if repair { audit::repairing(&Policy::default()) } else { Policy::default() };
        let mut hub = Stored::default();
        for wish in &wishes {
            let (wanted, plan) = (wish.render(false).works.unwrap(), hub.serve(wish, &policy));
            let is_wanted = |work: &Arc<Work>| wanted.iter().any(|wanted| wanted.name == work.name());
            prop_assert!(!plan.deletes.iter().any(is_wanted));
            prop_assert!(plan.deletes.is_empty() || plan.outcome == Some(Outcome::InLine) && plan.notices.is_empty());
        }
    }

    #[test]
    fn a_failed_check_changes_no_manifest_but_the_strategy_gets_through(before in wish(), after in wish(), limit in 700..1400usize) {
        let mut hub = Stored::default();
        hub.serve(&before, &Policy::default());
        let manifests = hub.manifests();
        if hub.serve(&after, &Policy { max_work_bytes: limit, ..Policy::default() }).outcome != Some(Outcome::InLine) {
            prop_assert_eq!(hub.manifests(), manifests);
        }
        prop_assert!(hub.0.values().all(|work| work["spec"]["applyStrategy"]["type"].as_str() == after.strategy));
    }

    #[test]
    fn the_summary_ignores_the_order_of_works_and_is_stable(wish in wish(), reports in reports(), seed in any::<u64>()) {
        let mut works = Stored::reported(&wish, &reports);
        let status = summary(&wish, &Default::default(), &works, 1);
        fastrand::Rng::with_seed(seed).shuffle(&mut works);
        prop_assert_eq!(&summary(&wish, &Default::default(), &works, 1), &status);
        prop_assert_eq!(&summary(&wish, &status, &works, 2), &status);
    }

    #[test]
    fn nothing_is_true_from_a_stale_report(wish in wish(), reports in reports()) {
        let works = Stored::reported(&wish, &reports);
        let is_true = |works| summary(&wish, &Default::default(), works, 1).conditions[2].status == ConditionStatus::True;
        prop_assert_eq!(is_true(&works), reports[..works.len()].iter().all(|report| *report == ("True", 2)));
        prop_assert!(!is_true(&[]));
    }
}
