use workgen_api::{
    BindingObject, BindingSpec, BindingState, BindingStatus, Condition, ConditionType, DecodeError,
    Kind, decode, keys,
};

use crate::{HELD, Key, Policy};

/// A binding of either kind, with everything that a write must give back.
#[derive(Clone, Debug)]
pub struct Binding {
    pub key: Key,
    pub spec: BindingSpec,
    pub object: BindingObject,
}

/// Whether a binding is served, as far as the binding itself tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    /// Deleting, with our finalizer.
    CleanUp,
    /// Not bound yet, or deleting without our finalizer.
    Ignore,
    /// Bound, but RolloutStarted is not set for its current generation.
    Gated,
    Serve,
}

impl Binding {
    pub fn decode(json: &str) -> Result<Self, DecodeError> {
        let object: BindingObject = decode(json)?;
        let spec = decode(object.spec.get()).map_err(|error| DecodeError {
            path: format!("spec.{}", error.path).trim_end_matches('.').into(),
            ..error
        })?;
        Ok(Self {
            key: Key::of(&object.metadata),
            spec,
            object,
        })
    }

    pub fn uid(&self) -> &str {
        &self.object.metadata.uid
    }

    pub fn generation(&self) -> i64 {
        self.object.metadata.generation
    }

    pub fn status(&self) -> &BindingStatus {
        &self.object.status
    }

    pub fn placement(&self) -> &str {
        self.object
            .metadata
            .labels
            .get(keys::PLACEMENT)
            .map_or("", String::as_str)
    }

    pub fn placement_key(&self) -> Key {
        Key::new(self.key.namespace(), self.placement())
    }

    pub fn member_namespace(&self) -> String {
        keys::member_namespace(&self.spec.target_cluster)
    }

    pub fn has_finalizer(&self) -> bool {
        self.object
            .metadata
            .finalizers
            .iter()
            .any(|finalizer| finalizer == keys::FINALIZER)
    }

    pub fn is_deleting(&self) -> bool {
        self.object.metadata.deletion_timestamp.is_some()
    }

    pub fn reports_diff(&self) -> bool {
        self.spec
            .apply_strategy
            .as_ref()
            .is_some_and(|strategy| strategy.is_report_diff())
    }

    /// A condition, if it is set for the current generation.
    pub fn current(&self, type_: ConditionType) -> Option<&Condition> {
        type_
            .find(&self.status().conditions)
            .filter(|c| c.observed_generation.unwrap_or(0) == self.generation())
    }

    /// Since when it has said that it waits for a hold on its cluster to end.
    pub fn held_since(&self) -> Option<jiff::Timestamp> {
        let waiting = self
            .current(ConditionType::WorkSynchronized)
            .filter(|stated| stated.message.starts_with(HELD))?;
        waiting.last_transition_time.parse().ok()
    }

    pub fn disposition(&self, policy: &Policy) -> Disposition {
        let rollout_started = || {
            self.current(ConditionType::RolloutStarted)
                .and_then(|c| c.verdict_at(self.generation()))
                .is_some()
        };
        match self.spec.state {
            _ if self.is_deleting() => {
                if self.has_finalizer() {
                    Disposition::CleanUp
                } else {
                    Disposition::Ignore
                }
            }
            BindingState::Scheduled => Disposition::Ignore,
            BindingState::Bound if policy.rollout_gate && !rollout_started() => Disposition::Gated,
            BindingState::Bound | BindingState::Unscheduled => Disposition::Serve,
        }
    }

    pub fn master_snapshot(&self) -> Key {
        Key::new(self.key.namespace(), &self.spec.resource_snapshot_name)
    }

    /// The override snapshots in the order in which they apply.
    pub fn override_snapshots(&self) -> impl Iterator<Item = (Kind, Key)> {
        let cluster_scoped = self.spec.cluster_resource_override_snapshots.iter();
        let namespaced = self.spec.resource_override_snapshots.iter();
        cluster_scoped
            .map(|name| (Kind::ClusterResourceOverrideSnapshot, Key::new("", name)))
            .chain(namespaced.map(|named| {
                (
                    Kind::ResourceOverrideSnapshot,
                    Key::new(&named.namespace, &named.name),
                )
            }))
    }

    /// The UID of its placement, if that has asked for its objects to be abandoned.
    pub fn noted_abandon(&self) -> Option<&str> {
        self.object
            .metadata
            .annotations
            .get(keys::ABANDON)
            .map(String::as_str)
    }

    /// With our finalizer, and with this note of an abandoning placement.
    pub fn with_marks(&self, abandon_note: Option<&str>) -> BindingObject {
        let mut object = self.object.clone();
        if !self.has_finalizer() {
            object.metadata.finalizers.push(keys::FINALIZER.into());
        }
        match abandon_note {
            Some(uid) => object
                .metadata
                .annotations
                .insert(keys::ABANDON.into(), uid.into()),
            None => object.metadata.annotations.remove(keys::ABANDON),
        };
        object
    }

    pub fn without_finalizer(&self) -> BindingObject {
        let mut object = self.object.clone();
        object
            .metadata
            .finalizers
            .retain(|finalizer| finalizer != keys::FINALIZER);
        object
    }

    pub fn with_status(&self, status: &BindingStatus) -> BindingObject {
        let BindingObject {
            api_version,
            kind,
            metadata,
            spec,
            rest,
            ..
        } = &self.object;
        BindingObject {
            api_version: api_version.clone(),
            kind: kind.clone(),
            metadata: metadata.clone(),
            spec: spec.clone(),
            status: status.clone(),
            rest: rest.clone(),
        }
    }
}
