//! The envelope override mode: whether overrides see an envelope or its entries, and how that is known.
//!
//! KubeFleet changed this after v0.3.1, and no flag or field of its own names it. The first of these that speaks decides:
//!
//! 1. the operator's pin;
//! 2. the binding's own list of overrides, which is exact even halfway through an upgrade of KubeFleet;
//! 3. the hub's schema.
//!
//! Works that were written in the other mode then stay until the binding's next revision, unless the mode is pinned.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{PartBody, overrides::Override};

/// What overrides see of an envelope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EnvelopeMode {
    /// Each entry, and never the envelope. KubeFleet does this after v0.3.1.
    Entries,
    /// The envelope as one manifest, and never its entries. KubeFleet does this up to v0.3.1.
    Wrapper,
}

impl EnvelopeMode {
    pub fn other(self) -> Self {
        match self {
            Self::Entries => Self::Wrapper,
            Self::Wrapper => Self::Entries,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Entries => "entries",
            Self::Wrapper => "wrapper",
        }
    }

    /// The versions that work in this mode.
    pub fn kubefleet(self) -> &'static str {
        match self {
            Self::Entries => "KubeFleet after v0.3.1",
            Self::Wrapper => "KubeFleet up to v0.3.1",
        }
    }

    /// The mode of the agent that listed these overrides for this revision, if only one could have listed them all.
    pub fn of_list(overrides: &[Arc<Override>], revision: &[Arc<PartBody>]) -> Option<Self> {
        let is_needed = |mode: Self| {
            overrides
                .iter()
                .any(|each| mode.lists(each, revision) && !mode.other().lists(each, revision))
        };
        Self::only_one(is_needed)
    }

    /// The mode for which something holds, unless it holds for both or for neither.
    pub fn only_one(holds: impl Fn(Self) -> bool) -> Option<Self> {
        match (holds(Self::Entries), holds(Self::Wrapper)) {
            (true, false) => Some(Self::Entries),
            (false, true) => Some(Self::Wrapper),
            _ => None,
        }
    }

    /// Whether an agent of this mode finds something in the revision for the override to select.
    fn lists(self, listed: &Override, revision: &[Arc<PartBody>]) -> bool {
        let mut visible = revision
            .iter()
            .flat_map(|body| body.seen_by_overrides(self));
        let selects_an_object =
            visible.any(|(manifest, _)| listed.times_selected(&manifest.id) > 0);
        // In either mode an envelope counts for an override of its whole namespace, even while it is empty.
        let mut envelopes = revision
            .iter()
            .flat_map(|body| &body.envelopes)
            .map(|envelope| &envelope.wrapper.id);
        let selects_a_namespace = !listed.key.is_namespaced()
            && envelopes.any(|id| !id.namespace.is_empty() && listed.times_selected(id) > 0);
        selects_an_object || selects_a_namespace
    }
}

impl fmt::Display for EnvelopeMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// How a mode is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModeSource {
    /// `--envelope-overrides` sets it.
    Pin,
    /// The overrides are written for it.
    Overrides,
    /// The Works have the binding's stamps, and were written in it.
    Works,
    /// The hub's schema is that of a KubeFleet with this mode.
    Schema,
    /// The hub has no placements, and so no agent whose mode we would have to match.
    Standalone,
    /// Nothing tells it. The controller writes nothing that depends on it, and a command says so.
    Unknown,
}

impl ModeSource {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pin => "pin",
            Self::Overrides => "overrides",
            Self::Works => "works",
            Self::Schema => "schema",
            Self::Standalone => "standalone",
            Self::Unknown => "unknown",
        }
    }

    /// Whether a fresh look at the hub could give another mode.
    pub fn is_the_hubs(self) -> bool {
        matches!(self, Self::Schema | Self::Standalone | Self::Unknown)
    }
}

/// A mode, and how it is known. Its JSON is stored on the Lease and in dumps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ResolvedMode {
    pub mode: EnvelopeMode,
    pub source: ModeSource,
}

impl ResolvedMode {
    pub const STANDALONE: Self = Self {
        mode: EnvelopeMode::Entries,
        source: ModeSource::Standalone,
    };
    pub const UNKNOWN: Self = Self {
        mode: EnvelopeMode::Entries,
        source: ModeSource::Unknown,
    };

    /// The one place where the signs are weighed. `listed` is what a binding's list tells, and `hub` what the hub does.
    pub fn resolve(
        pin: Option<EnvelopeMode>,
        listed: Option<EnvelopeMode>,
        hub: Option<Self>,
    ) -> Self {
        match (pin, listed) {
            (Some(mode), _) => Self {
                mode,
                source: ModeSource::Pin,
            },
            (None, Some(mode)) => Self {
                mode,
                source: ModeSource::Overrides,
            },
            (None, None) => hub.unwrap_or(Self::UNKNOWN),
        }
    }

    /// Says what is wrong if `signs`, which is what would hold without a pin or any Works, names the other mode.
    pub fn contradiction(self, signs: Self) -> Option<String> {
        let mode = self.mode;
        match (self.source, signs.source) {
            _ if mode == signs.mode => None,
            (ModeSource::Pin, ModeSource::Overrides | ModeSource::Schema) => Some(format!(
                "--envelope-overrides pins the envelope override mode to {mode}, but KubeFleet's is {signs}. Unset the \
                 flag, or envelopeOverrides in the chart"
            )),
            // Against the schema they are merely from before an upgrade. Against the list they were never right.
            (ModeSource::Works, ModeSource::Overrides) => Some(format!(
                "the Works were written in the envelope override mode {mode}, but KubeFleet's is {signs}. They stay so \
                 until the next revision"
            )),
            _ => None,
        }
    }
}

impl fmt::Display for ResolvedMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = self.mode;
        let kubefleet = mode.kubefleet();
        match self.source {
            ModeSource::Pin => write!(f, "{mode}, as --envelope-overrides pins it"),
            ModeSource::Overrides => {
                write!(f, "{mode}, since the overrides are written for {kubefleet}")
            }
            ModeSource::Works => write!(f, "{mode}, since the Works were written so"),
            ModeSource::Schema => {
                write!(f, "{mode}, since the hub's schema is that of {kubefleet}")
            }
            ModeSource::Standalone => write!(
                f,
                "{mode}, since the hub has no placements, and so no hub agent"
            ),
            ModeSource::Unknown => f.write_str("unknown"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{EnvelopeMode::*, *};

    #[test]
    fn the_first_sign_that_speaks_decides_and_a_pin_can_be_contradicted() {
        let old_schema = Some(ResolvedMode {
            mode: Wrapper,
            source: ModeSource::Schema,
        });
        for (pin, listed, hub, mode, source, is_contradicted) in [
            (None, None, old_schema, Wrapper, ModeSource::Schema, false),
            (
                None,
                Some(Entries),
                old_schema,
                Entries,
                ModeSource::Overrides,
                false,
            ),
            (
                None,
                None,
                Some(ResolvedMode::STANDALONE),
                Entries,
                ModeSource::Standalone,
                false,
            ),
            (None, None, None, Entries, ModeSource::Unknown, false),
            (
                Some(Entries),
                None,
                old_schema,
                Entries,
                ModeSource::Pin,
                true,
            ),
            (
                Some(Entries),
                Some(Entries),
                old_schema,
                Entries,
                ModeSource::Pin,
                false,
            ),
            (
                Some(Wrapper),
                Some(Entries),
                None,
                Wrapper,
                ModeSource::Pin,
                true,
            ),
            (
                Some(Wrapper),
                None,
                Some(ResolvedMode::STANDALONE),
                Wrapper,
                ModeSource::Pin,
                false,
            ),
        ] {
            let resolved = ResolvedMode::resolve(pin, listed, hub);
            let contradiction = resolved.contradiction(ResolvedMode::resolve(None, listed, hub));
            assert_eq!(
                resolved,
                ResolvedMode { mode, source },
                "{pin:?} {listed:?} {hub:?}"
            );
            assert_eq!(
                contradiction.is_some(),
                is_contradicted,
                "{pin:?} {listed:?} {hub:?}"
            );
        }
    }
}
