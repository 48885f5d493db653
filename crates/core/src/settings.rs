//! The choices of a [`Policy`] as flags give them, or as a controller publishes them for the commands.

use serde::{Deserialize, Serialize};

use crate::{EnvelopeMode, Guard, Layout, OnMismatch, Policy};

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
        let flags = Settings { layout: Some(Layout::Stable), ..Settings::default() };
        let policy = flags.over(published.over(Policy::default()));
        assert_eq!((policy.layout, policy.max_work_bytes, policy.rollout_gate), (Layout::Stable, 9, false));
    }
}
