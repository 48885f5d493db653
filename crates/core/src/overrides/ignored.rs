//! Overrides that select an envelope's entries, which `--envelope-overrides=wrapper` never shows them.

use std::fmt;

use crate::{EnvelopeMode, Inputs, Key, ObjectId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IgnoredOverride {
    pub snapshot: Key,
    /// The first entry that it selects.
    pub entry: ObjectId,
    /// KubeFleet up to v0.3.1 would not have listed such an override, so the hub is newer and the flag is wrong.
    pub selects_only_entries: bool,
}

impl IgnoredOverride {
    pub(crate) fn all_in(inputs: &Inputs) -> Vec<Self> {
        let seen = |way| inputs.bodies.iter().flat_map(move |body| body.seen_by_overrides(way));
        let mut ignored = Vec::new();
        for snapshot in &inputs.overrides {
            let is_selected = |id: &ObjectId| snapshot.times_selected(id) > 0;
            let entry = seen(EnvelopeMode::Entries).find(|(entry, is_entry)| *is_entry && is_selected(&entry.id));
            if let Some((entry, _)) = entry {
                ignored.push(Self {
                    snapshot: snapshot.key.clone(),
                    entry: (*entry.id).clone(),
                    selects_only_entries: !seen(EnvelopeMode::Wrapper).any(|(other, _)| is_selected(&other.id)),
                });
            }
        }
        ignored
    }
}

impl fmt::Display for IgnoredOverride {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { snapshot, entry, selects_only_entries } = self;
        let (kind, flag) = (snapshot.override_kind(), EnvelopeMode::Wrapper.flag());
        write!(f, "{kind} {snapshot} selects {entry} in an envelope, and {flag} ignores it there. ")?;
        f.write_str(if *selects_only_entries {
            "Only a KubeFleet newer than v0.3.1 lists such an override"
        } else {
            "That is right only for KubeFleet up to v0.3.1"
        })
    }
}
