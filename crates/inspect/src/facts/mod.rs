//! The objects around the bindings. A hub or a dump may lack any of them.

pub mod cluster;
pub(crate) mod difference;
pub mod placement;
pub mod problems;
pub mod selected;

use std::{cell::OnceCell, collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use workgen_api::{
    DecodeError, Metadata, OverrideSpec, Resource, WithSpec, decode, keys,
    rollout::{ApprovalRequest, Member, Placement, PolicySnapshot, UpdateRun},
};
use workgen_core::{Key, json::to_json, overrides::Override, writers::last_change};

use crate::{
    explain::{hub::HubFacts, issue::created, members::heartbeat},
    facts::selected::Selected,
};

#[derive(Default)]
pub struct Facts {
    /// The clock's time, or a dump's newest.
    pub now: Timestamp,
    pub hub: HubFacts,
    pub access: crate::words::command::HubAccess,
    /// These five by placement.
    pub placements: BTreeMap<Key, Placement>,
    pub(crate) policies: BTreeMap<Key, PolicySnapshot>,
    /// Oldest first.
    pub(crate) runs: BTreeMap<Key, Vec<UpdateRun>>,
    pub(crate) spec_changes: BTreeMap<Key, Timestamp>,
    /// For the placements whose objects were read.
    pub selected: BTreeMap<Key, Selected>,
    pub(crate) approvals: BTreeMap<Key, ApprovalRequest>,
    pub members: BTreeMap<String, Member>,
    /// These two by cluster. The hub agent has yet to copy a heartbeat that is newer than the MemberCluster's.
    pub(crate) sent_heartbeats: BTreeMap<String, Timestamp>,
    pub(crate) relabellings: BTreeMap<String, Timestamp>,
    pub(crate) is_agent_down: OnceCell<bool>,
    /// By the override's own key.
    pub(crate) overrides: BTreeMap<Key, LatestOverride>,
    /// What could not be read, by the family of its kind, with the reason.
    pub unread: BTreeMap<String, String>,
}

/// An override as the next rollout would list it.
pub(crate) struct LatestOverride {
    /// Named as its snapshot, or as the override while that is yet to be made.
    pub body: Arc<Override>,
    pub since: Option<Timestamp>,
    pub is_snapshot: bool,
}

/// A snapshot is named as its override, with an index.
pub fn override_of(snapshot: &Key) -> Key {
    Key::new(snapshot.namespace(), snapshot.name().rsplit_once('-').map_or(snapshot.name(), |(name, _)| name))
}

impl Facts {
    pub fn at(now: Timestamp) -> Self {
        Self { now, ..Self::default() }
    }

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
            "ResourcePlacement" => {
                self.spec_changes.extend(last_change(json, &["spec"]).map(|time| (key.clone(), time)));
                self.placements.insert(key, decode(json)?);
            }
            "SchedulingPolicySnapshot" => {
                drop(self.policies.insert(sibling(label(keys::PLACEMENT).unwrap_or("")), decode(json)?))
            }
            "ApprovalRequest" => drop(self.approvals.insert(key, decode(json)?)),
            "MemberCluster" => {
                self.relabellings
                    .extend(last_change(json, &["metadata", "labels"]).map(|time| (metadata.name.clone(), time)));
                self.members.insert(metadata.name.clone(), decode(json)?);
            }
            "InternalMemberCluster" => {
                self.sent_heartbeats.extend(heartbeat(&decode(json)?).map(|time| (metadata.name.clone(), time)));
            }
            "StagedUpdateRun" => {
                let run: UpdateRun = decode(json)?;
                let runs = self.runs.entry(sibling(&run.spec.placement_name)).or_default();
                runs.push(run);
                runs.sort_by_key(|run| (created(&run.metadata), run.metadata.name.clone()));
            }
            "ResourceOverrideSnapshot" => {
                let source = label(keys::PARENT_OVERRIDE).map_or_else(|| override_of(&key), sibling);
                self.add_override(source, Override::decode(key.clone(), json)?, created(metadata), true);
            }
            "ResourceOverride" if metadata.deletion_timestamp.is_none() => {
                let spec = decode::<WithSpec<OverrideSpec>>(json)?.spec;
                let since = last_change(json, &["spec"]).or(created(metadata).filter(|_| metadata.generation <= 1));
                self.add_override(key.clone(), Override { key, spec }, since, false);
            }
            _ => {}
        }
        Ok(())
    }

    /// The snapshot counts, unless the override has been changed since that was made.
    fn add_override(&mut self, source: Key, body: Override, since: Option<Timestamp>, is_snapshot: bool) {
        let effect = |body: &Override| to_json(&(body.selectors(), body.rules()));
        let replaces = |other: &LatestOverride| match (other.is_snapshot, is_snapshot) {
            (true, true) => {
                (other.since, other.body.key.name().len(), &other.body.key) < (since, body.key.name().len(), &body.key)
            }
            _ => (effect(&other.body) == effect(&body)) == is_snapshot,
        };
        if self.overrides.get(&source).is_none_or(replaces) {
            self.overrides.insert(source, LatestOverride { body: Arc::new(body), since, is_snapshot });
        }
    }

    pub(crate) fn seconds_since(&self, time: Timestamp) -> i64 {
        self.now.duration_since(time).as_secs()
    }

    pub(crate) fn has_read(&self, family: &str) -> bool {
        !self.unread.contains_key(family)
    }
}
