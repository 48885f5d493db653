//! All that a command knows, with what it could not read. A hub or a dump may lack any of it.

pub mod cluster;
pub(crate) mod difference;
pub mod hub;
pub mod placement;
pub mod problems;
pub mod selected;
mod stage;
pub mod unread;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use workgen_api::rollout::{ApprovalRequest, Member, Placement, PolicySnapshot, UpdateRun};
use workgen_api::{DecodeError, Family, Kind, Metadata, OverrideSpec, WithSpec, decode, keys};
use workgen_core::{Key, json::to_json, overrides::Override, writers::last_change};

use self::{hub::HubFacts, selected::Selected, unread::Gaps};
use crate::kubefleet::{conditions::created, heartbeats, overrides::override_of};
use crate::words::command::HubAccess;

/// The objects around the bindings.
#[derive(Default)]
pub struct Facts {
    /// The clock's time, or a dump's newest.
    pub now: Timestamp,
    pub hub: HubFacts,
    pub access: HubAccess,
    pub gaps: Gaps,

    // By placement.
    pub placements: BTreeMap<Key, Placement>,
    pub(crate) policies: BTreeMap<Key, PolicySnapshot>,
    /// The oldest first.
    pub(crate) runs: BTreeMap<Key, Vec<UpdateRun>>,
    pub(crate) spec_changes: BTreeMap<Key, Timestamp>,
    /// For the placements whose objects were read.
    pub selected: BTreeMap<Key, Selected>,

    // By cluster.
    pub members: BTreeMap<String, Member>,
    /// The hub agent has yet to copy a heartbeat that is newer than the MemberCluster's.
    pub(crate) sent_heartbeats: BTreeMap<String, Timestamp>,
    pub(crate) relabellings: BTreeMap<String, Timestamp>,

    // By their own keys.
    pub(crate) approvals: BTreeMap<Key, ApprovalRequest>,
    pub(crate) overrides: BTreeMap<Key, LatestOverride>,
}

/// An override as the next rollout would list it.
pub(crate) struct LatestOverride {
    /// Named as its snapshot, or as the override while that is yet to be made.
    pub body: Arc<Override>,
    pub since: Option<Timestamp>,
    pub is_snapshot: bool,
}

impl LatestOverride {
    /// The newest snapshot counts, unless the override has been changed since that was made.
    fn replaces(&self, known: &Self) -> bool {
        match (self.is_snapshot, known.is_snapshot) {
            (true, true) => self.is_newer_than(known),
            (true, false) => self.does_the_same_as(known),
            (false, _) => !self.does_the_same_as(known),
        }
    }

    /// Times have whole seconds. Within one, the higher index is the newer, and a longer name has a higher one.
    fn is_newer_than(&self, other: &Self) -> bool {
        let age = |snapshot: &Self| {
            (
                snapshot.since,
                snapshot.body.key.name().len(),
                snapshot.body.key.clone(),
            )
        };
        age(self) > age(other)
    }

    fn does_the_same_as(&self, other: &Self) -> bool {
        let effect = |body: &Override| to_json(&(body.selectors(), body.rules()));
        effect(&self.body) == effect(&other.body)
    }
}

impl Facts {
    pub fn at(now: Timestamp) -> Self {
        Self {
            now,
            ..Self::default()
        }
    }

    /// Takes an object of any kind, in any order.
    pub fn add(&mut self, kind: Kind, json: &str) {
        let Ok(metadata) = Metadata::of(json) else {
            return;
        };
        if let Err(cause) = self.try_add(kind.family(), &metadata, json) {
            self.gaps
                .undecodable
                .insert((kind, Key::of(&metadata)), cause);
        }
    }

    fn try_add(
        &mut self,
        family: Family,
        metadata: &Metadata,
        json: &str,
    ) -> Result<(), DecodeError> {
        let key = Key::of(metadata);
        let label = |name| metadata.labels.get(name).map(String::as_str);
        let sibling = |name: &str| Key::new(&metadata.namespace, name);
        match family {
            _ if label(keys::IS_LATEST) == Some("false") => {}
            Family::Placement => {
                self.spec_changes
                    .extend(last_change(json, &["spec"]).map(|time| (key.clone(), time)));
                self.placements.insert(key, decode(json)?);
            }
            Family::PolicySnapshot => {
                self.policies
                    .insert(sibling(label(keys::PLACEMENT).unwrap_or("")), decode(json)?);
            }
            Family::Approval => {
                self.approvals.insert(key, decode(json)?);
            }
            Family::Member => {
                let relabelled = last_change(json, &["metadata", "labels"]);
                self.relabellings
                    .extend(relabelled.map(|time| (metadata.name.clone(), time)));
                self.members.insert(metadata.name.clone(), decode(json)?);
            }
            Family::InternalMember => {
                let sent = heartbeats::last(&decode(json)?);
                self.sent_heartbeats
                    .extend(sent.map(|time| (metadata.name.clone(), time)));
            }
            Family::UpdateRun => {
                let run: UpdateRun = decode(json)?;
                let runs = self
                    .runs
                    .entry(sibling(&run.spec.placement_name))
                    .or_default();
                runs.push(run);
                runs.sort_by_key(|run| (created(&run.metadata), run.metadata.name.clone()));
            }
            Family::OverrideSnapshot => {
                let source =
                    label(keys::PARENT_OVERRIDE).map_or_else(|| override_of(&key), sibling);
                let body = Arc::new(Override::decode(key, json)?);
                self.add_override(
                    source,
                    LatestOverride {
                        body,
                        since: created(metadata),
                        is_snapshot: true,
                    },
                );
            }
            Family::Override if metadata.deletion_timestamp.is_none() => {
                let spec = decode::<WithSpec<OverrideSpec>>(json)?.spec;
                let unedited_since = if metadata.generation <= 1 {
                    created(metadata)
                } else {
                    None
                };
                let since = last_change(json, &["spec"]).or(unedited_since);
                let body = Arc::new(Override {
                    key: key.clone(),
                    spec,
                });
                self.add_override(
                    key,
                    LatestOverride {
                        body,
                        since,
                        is_snapshot: false,
                    },
                );
            }
            Family::Override | Family::Binding | Family::Snapshot | Family::Work => {}
        }
        Ok(())
    }

    fn add_override(&mut self, source: Key, found: LatestOverride) {
        if self
            .overrides
            .get(&source)
            .is_none_or(|known| found.replaces(known))
        {
            self.overrides.insert(source, found);
        }
    }

    pub(crate) fn seconds_since(&self, time: Timestamp) -> i64 {
        self.now.duration_since(time).as_secs()
    }

    pub(crate) fn is_within(&self, time: Option<Timestamp>, seconds: i64) -> bool {
        time.is_some_and(|time| self.seconds_since(time) <= seconds)
    }

    pub(crate) fn is_leaving(&self, cluster: &str) -> bool {
        self.members
            .get(cluster)
            .is_some_and(|member| member.metadata.deletion_timestamp.is_some())
    }

    /// Whether there is anything to say of a placement's selected objects: it exists, or may do so unseen.
    pub fn may_select(&self, placement: &Key) -> bool {
        let kind = Family::Placement.kind(placement.is_namespaced());
        self.placements.contains_key(placement)
            || self.gaps.kinds.get(&kind) == Some(&unread::Unread::Forbidden)
    }
}
