//! The objects around the bindings. A hub or a dump may lack any of them.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use workgen_api::{
    DecodeError, Metadata, OverrideSpec, Resource, WithSpec, decode, keys,
    rollout::{ApprovalRequest, Member, Placement, PolicySnapshot, UpdateRun},
};
use workgen_core::{Key, json::to_json, overrides::Override};

use super::issue::created;

#[derive(Default)]
pub struct Surroundings {
    /// The clock's time, or a dump's newest.
    pub now: Timestamp,
    /// These three by placement.
    pub placements: BTreeMap<Key, Placement>,
    pub(super) policies: BTreeMap<Key, PolicySnapshot>,
    pub(super) newest_runs: BTreeMap<Key, UpdateRun>,
    pub(super) approvals: BTreeMap<Key, ApprovalRequest>,
    pub members: BTreeMap<String, Member>,
    /// By the override's own key.
    pub(super) overrides: BTreeMap<Key, LatestOverride>,
    /// What could not be read, by the family of its kind, with the reason.
    pub unread: BTreeMap<String, String>,
}

/// An override as the next rollout would list it.
pub(super) struct LatestOverride {
    /// Named as its snapshot, or as the override while that is yet to be made.
    pub body: Arc<Override>,
    pub since: Option<Timestamp>,
    is_snapshot: bool,
}

impl Surroundings {
    /// Takes an object of any kind, in any order.
    pub fn add(&mut self, resource: Resource, json: &str) {
        let Ok(metadata) = Metadata::of(json) else { return };
        if let Err(cause) = self.try_add(resource.family(), &metadata, json) {
            let name = format!("{} {}", resource.kind, Key::of(&metadata));
            self.unread.insert(name, format!("it can't be decoded at {cause}"));
        }
    }

    fn try_add(&mut self, family: &str, metadata: &Metadata, json: &str) -> Result<(), DecodeError> {
        let (key, label) = (Key::of(metadata), |name| metadata.labels.get(name).map(String::as_str));
        let sibling = |name: &str| Key::new(&metadata.namespace, name);
        match family {
            _ if label(keys::IS_LATEST) == Some("false") => {}
            "ResourcePlacement" => drop(self.placements.insert(key, decode(json)?)),
            "SchedulingPolicySnapshot" => {
                drop(self.policies.insert(sibling(label(keys::PLACEMENT).unwrap_or("")), decode(json)?))
            }
            "ApprovalRequest" => drop(self.approvals.insert(key, decode(json)?)),
            "MemberCluster" => drop(self.members.insert(metadata.name.clone(), decode(json)?)),
            "StagedUpdateRun" => {
                let run: UpdateRun = decode(json)?;
                let (placement, rank) = (sibling(&run.spec.placement_name), |run: &UpdateRun| {
                    (created(&run.metadata), run.metadata.name.clone())
                });
                if self.newest_runs.get(&placement).is_none_or(|other| rank(other) < rank(&run)) {
                    self.newest_runs.insert(placement, run);
                }
            }
            "ResourceOverrideSnapshot" => {
                let source = label(keys::PARENT_OVERRIDE)
                    .or(key.name().rsplit_once('-').map(|(name, _)| name))
                    .unwrap_or(key.name());
                self.add_override(sibling(source), Override::decode(key.clone(), json)?, metadata, true);
            }
            "ResourceOverride" if metadata.deletion_timestamp.is_none() => {
                let spec = decode::<WithSpec<OverrideSpec>>(json)?.spec;
                self.add_override(key.clone(), Override { key, spec }, metadata, false);
            }
            _ => {}
        }
        Ok(())
    }

    /// The snapshot counts, unless the override has been changed since that was made.
    fn add_override(&mut self, source: Key, body: Override, metadata: &Metadata, is_snapshot: bool) {
        let effect = |body: &Override| to_json(&(body.selectors(), body.rules()));
        let replaces = |other: &LatestOverride| match (other.is_snapshot, is_snapshot) {
            (true, true) => {
                (other.since, other.body.key.name().len(), &other.body.key)
                    < (created(metadata), body.key.name().len(), &body.key)
            }
            _ => (effect(&other.body) == effect(&body)) == is_snapshot,
        };
        if self.overrides.get(&source).is_none_or(replaces) {
            self.overrides
                .insert(source, LatestOverride { body: Arc::new(body), since: created(metadata), is_snapshot });
        }
    }

    pub(super) fn has_read(&self, family: &str) -> bool {
        !self.unread.contains_key(family)
    }
}
