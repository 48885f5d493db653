//! Objects that make KubeFleet act once: evictions and update runs. One that the base has already is spent.

use serde_json::Value;
use workgen_api::PLACEMENT_GROUP;
use workgen_core::{Key, ObjectId, json::text_at};

use super::objects::Entry;

#[derive(Clone)]
pub struct Order {
    pub name: String,
    pub placement: Key,
    pub kind: OrderKind,
}

#[derive(Clone)]
pub enum OrderKind {
    Eviction {
        cluster: String,
    },
    /// Without an index, it takes the objects as they are.
    Run {
        index: Option<i64>,
        is_started: bool,
    },
}

impl Order {
    pub fn new(id: &ObjectId, entry: &Entry, earlier: Option<&Entry>) -> Option<Self> {
        let spec = || entry.value()["spec"].take();
        let is_started = |spec: &Value| spec["state"] == "Run";
        let kind = match id.kind.as_str() {
            _ if id.group != PLACEMENT_GROUP => return None,
            "ClusterResourcePlacementEviction" if earlier.is_none() => OrderKind::Eviction {
                cluster: text_at(&spec(), "/clusterName").into(),
            },
            "ClusterStagedUpdateRun" | "StagedUpdateRun" => {
                let spec = spec();
                if earlier.is_some_and(|earlier| {
                    is_started(&earlier.value()["spec"]) || !is_started(&spec)
                }) {
                    return None;
                }
                let index = text_at(&spec, "/resourceSnapshotIndex").parse().ok();
                OrderKind::Run {
                    index,
                    is_started: is_started(&spec),
                }
            }
            _ => return None,
        };
        let placement = Key::new(&id.namespace, text_at(&spec(), "/placementName"));
        Some(Self {
            name: id.name.clone(),
            placement,
            kind,
        })
    }

    pub fn is_run(&self) -> bool {
        matches!(self.kind, OrderKind::Run { .. })
    }

    pub fn note(&self) -> String {
        let name = &self.name;
        match &self.kind {
            OrderKind::Eviction { cluster } => {
                format!(
                    "the eviction {name} takes it from {cluster}, unless a disruption budget forbids that"
                )
            }
            OrderKind::Run { index, is_started } => {
                let what = index.map_or("what the hub then holds".into(), |index| {
                    format!("its revision {index}")
                });
                let when = if *is_started {
                    ""
                } else {
                    ", once its state is Run"
                };
                format!("the update run {name} starts a rollout of {what}{when}")
            }
        }
    }
}
