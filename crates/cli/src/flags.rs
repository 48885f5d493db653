//! Flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, ValueEnum};
use workgen_core::validate::is_namespace;
use workgen_core::{
    DEFAULT_GUARDED_KINDS, DEFAULT_MAX_WORK_BYTES, EnvelopeMode, Guard, Layout, OnMismatch, Policy,
    Settings,
};
use workgen_hub::kubeconfig::Kubeconfigs;
use workgen_inspect::facts::hub::HubFacts;
use workgen_inspect::secrets::Secrets;
use workgen_inspect::words::command::HubAccess;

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
pub enum LayoutChoice {
    /// The one that holds it already, so that it is never recreated
    Stable,
    /// The one of its part or envelope, as KubeFleet has it; displaced objects are handed over to it
    Kubefleet,
}

#[derive(clap::Args)]
pub struct PolicyFlags {
    /// What to do when a Work has the right stamps but other manifests [default: report]
    #[arg(long, value_enum, value_name = "ACTION")]
    on_mismatch: Option<MismatchChoice>,
    /// Serve a Bound binding only once RolloutStarted is set for its current generation [default: true]
    #[arg(long, value_name = "BOOL", default_missing_value = "true", num_args = 0..=1, action = ArgAction::Set)]
    rollout_gate: Option<bool>,
    /// Which Work an object goes into [default: stable]
    #[arg(long, value_enum, value_name = "LAYOUT")]
    layout: Option<LayoutChoice>,
    #[command(flatten)]
    rendering: RenderingFlags,
}

#[derive(clap::Args)]
pub struct RenderingFlags {
    #[arg(long, value_name = "KINDS", help = format!(
        "Kinds that may pass between Works only with consent; * for all, empty for none [default: {DEFAULT_GUARDED_KINDS}]"
    ))]
    guard_moves: Option<Guard>,
    #[arg(long, value_name = "BYTES", value_parser = positive, help = format!(
        "The largest Work to write, in bytes of JSON [default: {DEFAULT_MAX_WORK_BYTES}]"
    ))]
    max_work_bytes: Option<usize>,
    /// Pin what overrides see of an envelope [default: as the binding's overrides or the hub tell]
    #[arg(long, value_enum, value_name = "MODE")]
    envelope_overrides: Option<EnvelopeChoice>,
}

#[derive(Clone, Copy, ValueEnum)]
enum EnvelopeChoice {
    /// Each entry, as in KubeFleet after v0.3.1
    Entries,
    /// The envelope itself, as in KubeFleet up to v0.3.1
    Wrapper,
}

impl RenderingFlags {
    pub fn settings(&self) -> Settings {
        Settings {
            guard_moves: self.guard_moves.clone(),
            max_work_bytes: self.max_work_bytes,
            envelope_overrides: self.envelope_overrides.map(|choice| match choice {
                EnvelopeChoice::Entries => EnvelopeMode::Entries,
                EnvelopeChoice::Wrapper => EnvelopeMode::Wrapper,
            }),
            ..Settings::default()
        }
    }
}

impl LayoutChoice {
    pub fn layout(self) -> Layout {
        match self {
            Self::Stable => Layout::Stable,
            Self::Kubefleet => Layout::KubeFleet,
        }
    }
}

pub fn positive(text: &str) -> Result<usize, &'static str> {
    text.parse()
        .ok()
        .filter(|number| *number > 0)
        .ok_or("expected a whole number, 1 or more")
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    is_namespace(text)
        .then(|| text.into())
        .ok_or("not a valid name of a namespace")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .filter(|time| time.is_positive() && time.as_hours() < 1000);
    parsed
        .map(|time| time.unsigned_abs())
        .ok_or("expected a time such as 500ms, 15s or 2m30s")
}

impl PolicyFlags {
    pub fn policy(&self) -> Policy {
        self.over(&HubFacts::default())
    }

    /// A flag wins over what the controller has published.
    pub fn over(&self, hub: &HubFacts) -> Policy {
        let given = Settings {
            rollout_gate: self.rollout_gate,
            on_mismatch: self.on_mismatch.map(|choice| match choice {
                MismatchChoice::Report => OnMismatch::Report,
                MismatchChoice::Repair => OnMismatch::Repair,
            }),
            layout: self.layout.map(LayoutChoice::layout),
            ..self.rendering.settings()
        };
        let unset = Policy {
            hub_mode: hub.envelope_mode,
            ..Policy::default()
        };
        given.over(hub.settings.clone().unwrap_or_default().over(unset))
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
        Secrets {
            shown: self.show_secrets,
        }
    }
}

#[derive(clap::Args)]
pub struct HubFlags {
    /// The hub's kubeconfig [default: $KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "PATH")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// The namespace of the controller's Lease [default: for run, the pod's or the context's; else as the fence says]
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace)]
    pub leader_election_namespace: Option<String>,
}

impl HubFlags {
    fn kubeconfigs(&self) -> Kubeconfigs {
        Kubeconfigs {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
        }
    }

    pub async fn config(&self) -> anyhow::Result<kube::Config> {
        self.kubeconfigs().config().await
    }

    /// The context is named even if it is the current one, which may change before a printed command is run.
    pub fn access(&self) -> HubAccess {
        let kubeconfig = self
            .kubeconfig
            .as_ref()
            .map(|path| path.display().to_string());
        HubAccess::Known {
            kubeconfig,
            context: self.kubeconfigs().context_name(),
        }
    }
}
