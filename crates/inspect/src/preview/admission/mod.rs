//! What a hub refuses: by KubeFleet's CRDs, and by its webhooks. What only one version of KubeFleet refuses is a warning.

mod affinity;
mod overrides;
mod placement;
mod rollout;
mod rules;
mod schemas;

use serde_json::Value;
use workgen_api::{CLUSTER_GROUP, PLACEMENT_GROUP};
use workgen_core::json::text_at;
use workgen_core::validate::{is_label_key, is_label_value};
use workgen_core::{ObjectId, envelope_kind};

use self::overrides::Neighbours;
use self::rules::{Rules, has_repeats, items};
use super::Options;
use super::diagnostics::{Faults, Severity};
use super::objects::{Entry, Objects, Origin};
use super::schema::{FaultKind, Schema};
use crate::kubefleet::agent::is_reserved;
use crate::object::drop_nulls;
use crate::words::text::did_you_mean;

pub use self::{overrides::refusal, placement::tolerations, schemas::of as schema_of};

pub struct Admission<'a> {
    objects: &'a Objects,
    base: &'a Objects,
    options: &'a Options,
    overrides: Neighbours<'a>,
}

fn opened(entry: &Entry) -> Value {
    let mut object = entry.value();
    if envelope_kind(&ObjectId::of(&object)).is_none() {
        drop_nulls(&mut object);
    }
    object
}

impl<'a> Admission<'a> {
    pub fn new(objects: &'a Objects, base: &'a Objects, options: &'a Options) -> Self {
        Self {
            objects,
            base,
            options,
            overrides: Neighbours::default(),
        }
    }

    pub fn faults(&mut self, id: &'a ObjectId, entry: &'a Entry) -> Faults {
        let (mut rules, earlier) = (
            Rules {
                broken: Vec::new(),
                has_webhooks: !self.options.agent.flags.disable_webhooks,
            },
            self.base.get(id),
        );
        match &entry.origin {
            Origin::Refused(why) => rules.refuse(true, format!("the hub refuses it: {why}")),
            Origin::Files if [PLACEMENT_GROUP, CLUSTER_GROUP].contains(&id.group.as_str()) => {
                self.check_kubefleets(&mut rules, &opened(entry), earlier.map(opened).as_ref());
            }
            Origin::Files if earlier.is_none() => self.check_workload(&mut rules, id, entry),
            _ => {}
        }
        if id.group == PLACEMENT_GROUP && id.kind.ends_with("ResourceOverride") {
            self.overrides
                .check(&mut rules, id, entry, self.objects, self.base);
        }
        Faults(
            rules
                .broken
                .into_iter()
                .map(|(severity, text)| (severity, format!("{}: {id}: {text}", entry.at)))
                .collect(),
        )
    }

    fn check_workload(&self, rules: &mut Rules, id: &ObjectId, entry: &Entry) {
        let is_workload = matches!(
            (id.group.as_str(), id.kind.as_str()),
            ("", "Pod") | ("apps", "ReplicaSet")
        );
        let is_exempt = is_reserved(&id.namespace) && id.namespace != "default";
        // `helm template` prints a chart's tests, which no install creates.
        let is_helm_test =
            || text_at(&entry.value(), "/metadata/annotations/helm.sh~1hook").starts_with("test");
        rules.webhook_refuses(
            is_workload && !is_exempt && !self.options.agent.flags.enable_workload && !is_helm_test(),
            "KubeFleet's webhook refuses this kind on a hub. If its agent runs with --enable-workload, pass that too",
        );
    }

    fn check_kubefleets(&self, rules: &mut Rules, object: &Value, earlier: Option<&Value>) {
        let id = ObjectId::of(object);
        let Some((schema, versions)) = schemas::of(&id) else {
            return match unknown_kind(&id.kind) {
                Some(why) => rules.broken.push((self.options.unknown_fields, why)),
                None => rules
                    .broken
                    .push((Severity::Note, "preview does not read this kind".into())),
            };
        };
        for fault in Schema::new(&schema).faults(object) {
            let is_unknown = fault.kind == FaultKind::UnknownField;
            rules.broken.push((
                if is_unknown {
                    self.options.unknown_fields
                } else {
                    Severity::Error
                },
                fault.text,
            ));
        }
        if !versions.contains(&id.version.as_str()) {
            let text = format!(
                "unknown version {}; KubeFleet serves {}",
                id.version,
                versions.join(", ")
            );
            rules.broken.push((self.options.unknown_fields, text));
        }
        let (spec, earlier) = (&object["spec"], earlier.map(|earlier| &earlier["spec"]));
        match id.kind.strip_prefix("Cluster").unwrap_or(&id.kind) {
            "MemberCluster" => check_member(rules, &id, spec),
            "ResourcePlacement" => placement::check(rules, &id, spec, earlier),
            "ResourceOverride" => overrides::check(rules, &id, spec, earlier),
            "StagedUpdateStrategy" => rollout::check_strategy(rules, spec),
            "StagedUpdateRun" => rollout::check_run(rules, &id, spec, earlier),
            "ResourcePlacementDisruptionBudget" => rollout::check_budget(
                rules,
                spec,
                self.placement_type(&id.name)
                    .filter(|_| earlier != Some(spec)),
            ),
            "ResourcePlacementEviction" => rollout::check_eviction(
                rules,
                spec,
                earlier,
                self.placement_type(text_at(spec, "/placementName")),
            ),
            _ => {}
        }
    }

    /// That of a ClusterResourcePlacement, if there is one of this name.
    fn placement_type(&self, name: &str) -> Option<String> {
        let (group, kind) = (PLACEMENT_GROUP.into(), "ClusterResourcePlacement".into());
        let placement = self.objects.get(&ObjectId {
            group,
            kind,
            name: name.into(),
            ..Default::default()
        })?;
        Some(placement::type_of(&placement.value()["spec"]["policy"]).into())
    }
}

fn check_member(rules: &mut Rules, id: &ObjectId, spec: &Value) {
    rules.refuse(id.name.len() > 63, "its name takes up to 63 characters");
    let taints = items(&spec["taints"]);
    let is_valid = |taint: &Value| {
        is_label_key(text_at(taint, "/key")) && is_label_value(text_at(taint, "/value"))
    };
    rules.webhook_refuses(
        !taints.iter().all(is_valid),
        "a taint's key and value must be spelt like a label's",
    );
    let pairs: Vec<_> = taints
        .iter()
        .map(|taint| (text_at(taint, "/key"), text_at(taint, "/value")))
        .collect();
    rules.webhook_refuses(has_repeats(&pairs), "spec.taints has a repeated taint");
}

/// For a kind in one of KubeFleet's groups that KubeFleet does not have.
fn unknown_kind(kind: &str) -> Option<String> {
    const WRITTEN: [&str; 7] = [
        "MemberCluster",
        "ClusterResourcePlacement",
        "ResourcePlacement",
        "ClusterResourceOverride",
        "ResourceOverride",
        "ClusterResourceEnvelope",
        "ResourceEnvelope",
    ];
    const OTHER_ENDINGS: &str = "Work ResourceBinding Snapshot StagedUpdateRun StagedUpdateStrategy ApprovalRequest \
        PlacementEviction PlacementDisruptionBudget PlacementStatus InternalMemberCluster";
    let is_known = WRITTEN.contains(&kind)
        || OTHER_ENDINGS
            .split(' ')
            .any(|ending| kind.ends_with(ending));
    (!is_known).then(|| {
        format!(
            "KubeFleet has no such kind{}",
            did_you_mean(kind, WRITTEN.into_iter())
        )
    })
}
