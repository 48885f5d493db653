//! The objects of a benchmark, and the Works that must come of them, worked out without the product's code.

use std::{fmt, str::FromStr};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use workgen_api::{Kind, keys};
use workgen_testhub::{object_path, objects::*};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// 3 manifests, 2 KB.
    Small,
    /// 15 manifests, 30 KB.
    Typical,
    /// Two parts of 800 KB, each with an envelope.
    Large,
    /// 1,400 Deployments in one part, each of which gets a label with the cluster's name.
    Patched,
}

#[derive(Clone, Debug)]
pub struct Fleet {
    pub shape: Shape,
    pub bindings: usize,
    /// Starts every placement's name.
    pub prefix: &'static str,
}

/// What the bindings ask for.
#[derive(Clone, Copy)]
pub struct Stage {
    pub generation: i64,
    pub revision: u32,
    pub strategy: &'static str,
}

impl Stage {
    pub const FIRST: Self = Self {
        generation: 1,
        revision: 0,
        strategy: "ClientSideApply",
    };

    pub fn rolled_out(self) -> Self {
        Self {
            generation: self.generation + 1,
            revision: 1 - self.revision,
            ..self
        }
    }

    pub fn switched(self) -> Self {
        Self {
            generation: self.generation + 1,
            strategy: "ReportDiff",
            ..self
        }
    }
}

impl FromStr for Fleet {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (shape, bindings) = text.split_once(':').context("expected SHAPE:BINDINGS")?;
        let shape = match shape {
            "small" => Shape::Small,
            "typical" => Shape::Typical,
            "large" => Shape::Large,
            "patched" => Shape::Patched,
            _ => bail!("the shapes are small, typical, large and patched"),
        };
        let bindings = bindings.parse()?;
        ensure!(bindings > 0, "there must be a binding");
        Ok(Self {
            shape,
            bindings,
            prefix: "app",
        })
    }
}

impl fmt::Display for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}",
            self.bindings,
            format!("{:?}", self.shape).to_lowercase()
        )
    }
}

const CLUSTERS: usize = 100;

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn settings(name: &str, bytes: usize, revision: u32) -> Value {
    let mut manifest = config_map(name, &format!("revision {revision}"));
    for n in 0..bytes / 200 {
        manifest["data"][format!("setting-{n}")] =
            format!("option.{n} = \"value\"\n").repeat(9)[..160].into();
    }
    manifest
}

fn deployment(name: &str, variables: usize, revision: u32) -> Value {
    let env: Vec<_> = (0..variables)
        .map(|n| json!({"name": format!("SETTING_{n}"), "value": format!("the value of setting {n}")}))
        .collect();
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "namespace": "app", "labels": {"app": name}},
        "spec": {"replicas": 3, "selector": {"matchLabels": {"app": name}}, "template": {
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": [{"name": "main", "image": format!("{name}:1.{revision}"), "env": env}]},
        }},
    })
}

impl Fleet {
    /// One small binding of a placement of its own.
    pub fn single(prefix: &'static str) -> Self {
        Self {
            shape: Shape::Small,
            bindings: 1,
            prefix,
        }
    }

    pub fn clusters(&self) -> impl Iterator<Item = String> {
        (0..self.bindings.min(CLUSTERS)).map(cluster_of)
    }

    pub fn works_each(&self) -> usize {
        if self.shape == Shape::Large { 4 } else { 1 }
    }

    fn placement_of(&self, binding: usize) -> String {
        format!("{}-{}", self.prefix, binding / CLUSTERS)
    }

    pub fn placements(&self) -> impl Iterator<Item = String> {
        (0..self.bindings)
            .step_by(CLUSTERS)
            .map(|binding| self.placement_of(binding))
    }

    /// What a real placement selects in the namespace of its name, with a ConfigMap first.
    pub fn hub_objects(&self, placement: &str, revision: u32) -> Vec<Value> {
        let mut objects = self.parts(revision).concat();
        objects.retain(|object| object["kind"] != "Namespace");
        objects
            .iter_mut()
            .for_each(|object| object["metadata"]["namespace"] = placement.into());
        objects
    }

    /// Whether real placements on every cluster can make up exactly these bindings, each with one Work.
    pub fn suits_real_placements(&self) -> bool {
        matches!(self.shape, Shape::Small | Shape::Typical)
            && (self.bindings < CLUSTERS || self.bindings.is_multiple_of(CLUSTERS))
    }

    pub fn name(&self, binding: usize) -> String {
        format!("{}-{}", self.placement_of(binding), cluster_of(binding))
    }

    pub fn path(&self, binding: usize) -> String {
        object_path(Kind::ClusterResourceBinding, "", &self.name(binding))
    }

    /// Each part's plain manifests. The second of the first is the one that is overridden.
    fn parts(&self, revision: u32) -> Vec<Vec<Value>> {
        let many = |part: &str, count: usize, bytes: usize| {
            let one = |n| match n % 3 {
                0 => deployment(&format!("{part}-{n}"), bytes / 58, revision),
                _ => settings(&format!("{part}-{n}"), bytes + bytes / 20, revision),
            };
            (0..count).map(one).collect::<Vec<_>>()
        };
        let first = |bytes, rest: Vec<Value>| {
            [
                vec![namespace("app"), settings("main", bytes, revision)],
                rest,
            ]
            .concat()
        };
        match self.shape {
            Shape::Small => vec![first(1000, many("a", 1, 600))],
            Shape::Typical => vec![first(2000, many("a", 13, 2000))],
            Shape::Patched => vec![
                (0..1400)
                    .map(|n| deployment(&format!("service-{n}"), 4, revision))
                    .collect(),
            ],
            Shape::Large => vec![first(2000, many("a", 40, 19_500)), many("b", 40, 19_500)],
        }
    }

    fn enveloped(&self, part: usize, revision: u32) -> Option<(String, Value)> {
        (self.shape == Shape::Large).then(|| {
            (
                format!("wrap-{part}"),
                settings(&format!("wrapped-{part}"), 2000, revision),
            )
        })
    }

    /// Two revisions and an override for each placement.
    pub fn snapshots(&self) -> Vec<Value> {
        let mut snapshots = Vec::new();
        for placement in self.placements() {
            for index in 0..2 {
                let mut parts = self.parts(index);
                for (n, part) in parts.iter_mut().enumerate() {
                    part.extend(
                        self.enveloped(n, index)
                            .map(|(name, entry)| envelope(&name, &[entry])),
                    );
                }
                snapshots.extend(revision("", &placement, index, &parts));
            }
            let patch =
                json!([{"op": "add", "path": "/data/cluster", "value": "${MEMBER-CLUSTER-NAME}"}]);
            let label = json!([{"op": "add", "path": "/metadata/labels/cluster", "value": "${MEMBER-CLUSTER-NAME}"}]);
            snapshots.push(match self.shape {
                Shape::Patched => namespace_override(&format!("{placement}-0"), label),
                _ => config_map_override(&format!("{placement}-0"), "main", patch),
            });
        }
        snapshots
    }

    /// A binding's lists of cluster-scoped and of namespaced override snapshots.
    fn overrides(&self, placement: &str) -> (Value, Value) {
        match self.shape {
            Shape::Patched => (json!([format!("{placement}-0")]), Value::Null),
            _ => (
                Value::Null,
                json!([{"name": format!("{placement}-0"), "namespace": "app"}]),
            ),
        }
    }

    pub fn binding(&self, n: usize, stage: Stage) -> Value {
        let placement = self.placement_of(n);
        let mut binding = binding("", &self.name(n), &placement, &cluster_of(n));
        binding["spec"]["resourceSnapshotName"] = master_name(&placement, stage.revision).into();
        (
            binding["spec"]["clusterResourceOverrideSnapshots"],
            binding["spec"]["resourceOverrideSnapshots"],
        ) = self.overrides(&placement);
        binding["spec"]["applyStrategy"] = strategy(stage.strategy);
        binding
    }

    /// Name and envelope name of each Work, in the order of writing.
    pub fn work_names(&self, n: usize) -> Vec<(String, usize, Option<String>)> {
        let placement = self.placement_of(n);
        let mut names = vec![(format!("{placement}-work"), 0, None)];
        if self.shape == Shape::Large {
            names.push((format!("{placement}-0"), 1, None));
            for (plain, part, _) in names.clone() {
                let suffix = sha256(&format!("ResourceEnvelope/app/wrap-{part}"));
                names.push((
                    format!("{plain}-envelope-{}", &suffix[..16]),
                    part,
                    Some(format!("wrap-{part}")),
                ));
            }
        }
        names.rotate_left(1);
        names
    }

    pub fn works(&self, n: usize, stage: Stage) -> Vec<Value> {
        let (placement, cluster) = (self.placement_of(n), cluster_of(n));
        let mut parts = self.parts(stage.revision);
        match self.shape {
            Shape::Patched => parts[0]
                .iter_mut()
                .for_each(|each| each["metadata"]["labels"]["cluster"] = cluster.as_str().into()),
            _ => parts[0][1]["data"]["cluster"] = cluster.as_str().into(),
        }
        let overrides = self.overrides(&placement);
        let work = |(name, part, envelope): (String, usize, Option<String>)| {
            let manifests = match self
                .enveloped(part, stage.revision)
                .filter(|_| envelope.is_some())
            {
                Some((_, entry)) => vec![entry],
                None => std::mem::take(&mut parts[part]),
            };
            let mut work = object(
                Kind::Work,
                &keys::member_namespace(&cluster),
                &name,
                json!({}),
            );
            work["spec"]["applyStrategy"] = strategy(stage.strategy);
            work["spec"]["workload"]["manifests"] = manifests.into();
            work["metadata"]["annotations"] = json!({
                keys::STAMP_SNAPSHOT: master_name(&placement, stage.revision),
                keys::STAMP_CLUSTER_OVERRIDES: sha256(&overrides.0.to_string()),
                keys::STAMP_RESOURCE_OVERRIDES: sha256(&overrides.1.to_string()),
            });
            let labels = &mut work["metadata"]["labels"];
            *labels = json!({keys::OWNER_NAME: self.name(n), keys::PLACEMENT: placement, keys::STAMP_INDEX: stage.revision.to_string()});
            if let Some(envelope) = envelope {
                labels[keys::ENVELOPE_KIND] = "ResourceEnvelope".into();
                labels[keys::ENVELOPE_NAME] = envelope.into();
                labels[keys::ENVELOPE_NAMESPACE] = "app".into();
            }
            work
        };
        self.work_names(n).into_iter().map(work).collect()
    }

    /// The binding that a Work's owner label names, if it is of this fleet.
    pub fn number_of(&self, binding: &str) -> Option<usize> {
        let (placement, cluster) = binding
            .strip_prefix(self.prefix)?
            .strip_prefix('-')?
            .split_once("-member-")?;
        Some(placement.parse::<usize>().ok()? * CLUSTERS + cluster.parse::<usize>().ok()?)
    }
}

pub fn cluster_of(binding: usize) -> String {
    format!("member-{}", binding % CLUSTERS)
}
