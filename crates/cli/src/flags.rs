//! Flags that several commands share.

use std::time::Duration;

use clap::{ArgAction, ValueEnum};
use workgen_core::{
    DEFAULT_GUARDED_KINDS, DEFAULT_MAX_WORK_BYTES, EnvelopeOverrides, Guard, Layout, OnMismatch, Policy,
};
use workgen_inspect::secrets::Secrets;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Yaml,
}

#[derive(Clone, Copy, ValueEnum)]
enum MismatchChoice {
    /// Leave the Work, and emit an Event
    Report,
    /// Rewrite the Work at once, outside any rollout
    Repair,
}

#[derive(Clone, Copy, ValueEnum)]
enum LayoutChoice {
    /// The one that holds it already, so that it is never recreated
    Stable,
    /// The one of its part or envelope, as KubeFleet has it; displaced objects are handed over to it
    Kubefleet,
}

#[derive(clap::Args)]
pub struct PolicyFlags {
    /// What to do when a Work has the right stamps but other manifests
    #[arg(long, value_enum, default_value = "report", value_name = "ACTION")]
    on_mismatch: MismatchChoice,
    /// Serve a Bound binding only once RolloutStarted is set for its current generation
    #[arg(long, value_name = "BOOL", default_value = "true", default_missing_value = "true", num_args = 0..=1, action = ArgAction::Set)]
    rollout_gate: bool,
    /// Which Work an object goes into
    #[arg(long, value_enum, default_value = "stable", value_name = "LAYOUT")]
    layout: LayoutChoice,
    /// Kinds that may pass between Works only with consent; * for all, empty for none
    #[arg(long, value_name = "KINDS", default_value = DEFAULT_GUARDED_KINDS)]
    guard_moves: Guard,
    /// The largest Work to write, in bytes of JSON
    #[arg(long, value_name = "BYTES", default_value_t = DEFAULT_MAX_WORK_BYTES, value_parser = positive)]
    max_work_bytes: usize,
    #[command(flatten)]
    envelopes: EnvelopeFlag,
}

#[derive(Clone, Copy, ValueEnum)]
enum EnvelopeChoice {
    /// Each entry, as in KubeFleet after v0.3.1
    Entries,
    /// The envelope itself, as in KubeFleet up to v0.3.1
    Wrapper,
}

#[derive(clap::Args)]
pub struct EnvelopeFlag {
    /// What overrides see of an envelope [default: entries, but Works that only wrapper explains are left as they are]
    #[arg(long, value_enum, value_name = "WAY")]
    envelope_overrides: Option<EnvelopeChoice>,
}

impl EnvelopeFlag {
    pub fn way(&self) -> Option<EnvelopeOverrides> {
        self.envelope_overrides.map(|choice| match choice {
            EnvelopeChoice::Entries => EnvelopeOverrides::Entries,
            EnvelopeChoice::Wrapper => EnvelopeOverrides::Wrapper,
        })
    }
}

pub fn positive(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|number| *number > 0).ok_or("expected a whole number, 1 or more")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().filter(|time| time.is_positive() && time.as_hours() < 1000);
    parsed.map(|time| time.unsigned_abs()).ok_or("expected a time such as 500ms, 15s or 2m30s")
}

impl PolicyFlags {
    pub fn policy(&self) -> Policy {
        Policy {
            rollout_gate: self.rollout_gate,
            on_mismatch: match self.on_mismatch {
                MismatchChoice::Report => OnMismatch::Report,
                MismatchChoice::Repair => OnMismatch::Repair,
            },
            layout: match self.layout {
                LayoutChoice::Stable => Layout::Stable,
                LayoutChoice::Kubefleet => Layout::KubeFleet,
            },
            guard: self.guard_moves.clone(),
            max_work_bytes: self.max_work_bytes,
            envelope_overrides: self.envelopes.way(),
        }
    }
}

#[derive(clap::Args)]
pub struct SecretsFlag {
    /// Print Secrets' values, which are otherwise masked
    #[arg(long)]
    show_secrets: bool,
}

impl SecretsFlag {
    pub fn get(&self) -> Secrets {
        Secrets { shown: self.show_secrets }
    }
}
