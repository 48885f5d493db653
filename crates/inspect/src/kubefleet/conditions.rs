//! Reading the conditions and times on KubeFleet's objects.

use jiff::Timestamp;
use workgen_api::{Condition, ConditionStatus, Metadata};

/// A condition whose type ends so. A placement's types start with its kind.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions
        .iter()
        .find(|condition| condition.type_.ends_with(type_))
}

pub fn affirmed<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    find(conditions, type_).filter(|condition| condition.status == ConditionStatus::True)
}

pub fn denied<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    find(conditions, type_).filter(|condition| condition.status == ConditionStatus::False)
}

pub fn changed(condition: &Condition) -> Option<Timestamp> {
    condition.last_transition_time.parse().ok()
}

pub fn created(metadata: &Metadata) -> Option<Timestamp> {
    metadata.created()?.parse().ok()
}

pub fn deleted(metadata: &Metadata) -> Option<Timestamp> {
    metadata.deletion_timestamp.as_ref()?.parse().ok()
}
