//! What a controller publishes on its Lease for the commands: the choices of its [`Policy`], and what it has found.

use serde::{Deserialize, Serialize};

use crate::{EnvelopeMode, Guard, Layout, OnMismatch, Policy, ResolvedMode};

/// Its JSON is stored on hubs and in dumps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub rollout_gate: Option<bool>,
    pub on_mismatch: Option<OnMismatch>,
    pub layout: Option<Layout>,
    pub guard_moves: Option<Guard>,
    pub max_work_bytes: Option<usize>,
    pub envelope_overrides: Option<EnvelopeMode>,
}

/// What the leader has found out. Its JSON is stored on hubs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Observations {
    pub envelope_overrides: Option<ResolvedMode>,
    /// The last write by someone else of what is the leader's.
    pub second_writer: Option<SecondWriter>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SecondWriter {
    /// `None` if the server did not record it.
    pub manager: Option<String>,
    pub last_write: jiff::Timestamp,
}

impl Settings {
    pub fn of(policy: &Policy) -> Self {
        Self {
            rollout_gate: Some(policy.rollout_gate),
            on_mismatch: Some(policy.on_mismatch),
            layout: Some(policy.layout),
            guard_moves: Some(policy.guard.clone()),
            max_work_bytes: Some(policy.max_work_bytes),
            envelope_overrides: policy.envelope_overrides,
        }
    }

    /// `base` has what these leave open.
    pub fn over(&self, base: Policy) -> Policy {
        Policy {
            rollout_gate: self.rollout_gate.unwrap_or(base.rollout_gate),
            on_mismatch: self.on_mismatch.unwrap_or(base.on_mismatch),
            layout: self.layout.unwrap_or(base.layout),
            guard: self.guard_moves.clone().unwrap_or(base.guard),
            max_work_bytes: self.max_work_bytes.unwrap_or(base.max_work_bytes),
            envelope_overrides: self.envelope_overrides.or(base.envelope_overrides),
            hub_mode: base.hub_mode,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_published_opens_and_a_flag_wins() {
        let stored = r#"{"rolloutGate":false,"onMismatch":"repair","layout":"kubefleet","guardMoves":["Job"],
                         "maxWorkBytes":9,"envelopeOverrides":"wrapper","ofALaterRelease":1}"#;
        let published: Settings = serde_json::from_str(stored).unwrap();
        assert_eq!(Settings::of(&published.over(Policy::default())), published);
        let flags = Settings {
            layout: Some(Layout::Stable),
            ..Settings::default()
        };
        let policy = flags.over(published.over(Policy::default()));
        assert_eq!(
            (policy.layout, policy.max_work_bytes, policy.rollout_gate),
            (Layout::Stable, 9, false)
        );
    }
}
