//! The operator's choices.

pub(crate) mod settings;

use std::{convert::Infallible, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{EnvelopeMode, ResolvedMode, Work, hand_over::Purpose};

pub const DEFAULT_GUARDED_KINDS: &str =
    "Namespace,CustomResourceDefinition,PersistentVolume,PersistentVolumeClaim,StatefulSet";
pub const DEFAULT_MAX_WORK_BYTES: usize = 1_500_000;

/// The operator's choices that bear on decisions.
#[derive(Clone, Debug)]
pub struct Policy {
    pub rollout_gate: bool,
    pub on_mismatch: OnMismatch,
    pub layout: Layout,
    pub guard: Guard,
    pub max_work_bytes: usize,
    /// The operator's pin of the envelope override mode.
    pub envelope_overrides: Option<EnvelopeMode>,
    /// The mode that the hub tells, once it has been asked.
    pub hub_mode: Option<ResolvedMode>,
}

impl Default for Policy {
    fn default() -> Self {
        let Ok(guard) = DEFAULT_GUARDED_KINDS.parse();
        Self {
            rollout_gate: true,
            on_mismatch: OnMismatch::Report,
            layout: Layout::Stable,
            guard,
            max_work_bytes: DEFAULT_MAX_WORK_BYTES,
            envelope_overrides: None,
            hub_mode: None,
        }
    }
}

impl Policy {
    /// The mode of the next rollout, and of any binding whose own list tells none.
    pub fn envelope_mode(&self) -> ResolvedMode {
        ResolvedMode::resolve(self.envelope_overrides, None, self.hub_mode)
    }

    /// Says what is wrong if the hub's schema contradicts the pin.
    pub fn contradicted_pin(&self) -> Option<String> {
        self.envelope_mode().contradiction(self.hub_mode?)
    }

    /// Whether a binding with these Works has objects to bring home.
    pub fn brings_home_any_of(&self, works: &[Arc<Work>]) -> bool {
        self.layout == Layout::KubeFleet && works.iter().any(|work| work.labels.marks.displaced > 0)
    }

    /// For a command that looks on: a controller that brings these Works' objects home runs with KubeFleet's layout.
    pub fn as_shown_by(&self, works: &[Arc<Work>]) -> Self {
        let mut hand_overs = works
            .iter()
            .filter(|work| !work.terminating)
            .filter_map(|work| work.hand_over.as_ref());
        let is_going_home = hand_overs.any(|hand_over| hand_over.purpose == Purpose::Home);
        Self {
            layout: if is_going_home {
                Layout::KubeFleet
            } else {
                self.layout
            },
            ..self.clone()
        }
    }
}

/// What to do with a Work whose stamps are right and whose manifests are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnMismatch {
    Report,
    Repair,
}

/// Which Work an object goes into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// The one that holds it already.
    Stable,
    /// The one of its part or envelope, as KubeFleet has it.
    KubeFleet,
}

/// The kinds that must not pass from one Work to another without consent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard(Vec<String>);

impl Guard {
    pub fn covers(&self, kind: &str) -> bool {
        self.0
            .iter()
            .any(|guarded| guarded == "*" || guarded.eq_ignore_ascii_case(kind))
    }
}

impl FromStr for Guard {
    type Err = Infallible;

    fn from_str(kinds: &str) -> Result<Self, Infallible> {
        Ok(Self(
            kinds
                .split(',')
                .map(str::trim)
                .filter(|kind| !kind.is_empty())
                .map(String::from)
                .collect(),
        ))
    }
}
