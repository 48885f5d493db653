//! What the commands learn of a hub from outside KubeFleet's kinds.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use workgen_core::{EnvelopeMode, ResolvedMode, Settings};

use crate::kubefleet::agent::{Agent, AgentFlags};

/// A dump carries it in its header.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HubFacts {
    /// Those of the controller, if there is one.
    pub settings: Option<Settings>,
    /// The envelope override mode that the hub tells, if it has answered.
    pub envelope_mode: Option<ResolvedMode>,
    /// A fence stands, and no generator leads.
    pub is_leaderless: bool,
    pub last_led: Option<Timestamp>,
    pub agent_flags: Option<AgentFlags>,
}

impl HubFacts {
    pub fn agent(&self) -> Agent {
        Agent {
            flags: self.agent_flags.clone().unwrap_or_default(),
            are_flags_known: self.agent_flags.is_some(),
            // No field names KubeFleet's version, but the mode changed with it.
            is_v0_3: self
                .envelope_mode
                .map(|told| told.mode == EnvelopeMode::Wrapper),
        }
    }
}
