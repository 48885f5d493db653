use std::path::PathBuf;

use globset::Glob;
use workgen_core::{EnvelopeMode, Layout, Policy, Settings};
use workgen_inspect::facts::hub::HubFacts;
use workgen_inspect::preview::diagnostics::Severity;
use workgen_inspect::preview::ignore::Pattern;
use workgen_inspect::preview::{Kinds, Options};

use super::gate::GateFlags;
use crate::flags::{HubFlags, LayoutChoice, RenderingFlags, SecretsFlag, namespace};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("before").multiple(true))]
#[command(mut_arg("kubeconfig", |flag| flag.requires("hub")), mut_arg("context", |flag| flag.requires("hub")))]
pub struct Args {
    /// Manifests, envelopes, overrides, placements and MemberClusters: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., required = true)]
    pub files: Vec<PathBuf>,
    /// The files before a change, to show only what the change does
    #[arg(long, value_name = "PATH", num_args = 1.., group = "before")]
    pub base: Vec<PathBuf>,
    /// Show what applying the files to the hub would do, and let the hub judge them by dry runs
    #[arg(long, group = "before")]
    pub hub: bool,
    #[command(flatten)]
    pub connection: HubFlags,
    /// In folders, leave out what matches this by its name or path
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    pub exclude: Vec<Glob>,
    /// The namespace of manifests that name none
    #[arg(short, long, value_name = "NAME", value_parser = namespace)]
    pub namespace: Option<String>,
    /// Only this cluster
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    /// Only this placement, as NAME or NAMESPACE/NAME
    #[arg(long, value_name = "NAME")]
    pub placement: Option<String>,
    /// Print what the overrides change, and not the manifests
    #[arg(long)]
    pub diff: bool,
    /// Print the API server's defaults too, where no override touches them
    #[arg(long)]
    pub show_defaults: bool,
    /// Leave this out of the diffs, but not out of the verdict: KIND, KIND/NAME, FIELD or KIND:FIELD. May be repeated
    #[arg(long, value_name = "PATTERN")]
    pub ignore: Vec<Pattern>,
    /// How to print the result
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
    /// Print errors and warnings as GitHub annotations, with file and line
    #[arg(long)]
    pub github_annotations: bool,
    /// Fail on a missing path, even if a default that preview can't know might supply it
    #[arg(long)]
    pub strict: bool,
    /// Exit 1 on any warning
    #[arg(long)]
    pub fail_on_warning: bool,
    #[command(flatten)]
    pub gate: GateFlags,
    /// Only warn of unknown fields in KubeFleet's kinds, which a newer KubeFleet may have
    #[arg(long)]
    pub allow_unknown_fields: bool,
    /// The hub agent runs with this flag, so it takes Pods and ReplicaSets, and places no claims
    #[arg(long)]
    pub enable_workload: bool,
    /// The hub agent runs with --enable-webhook=false, so only the CRDs' rules hold
    #[arg(long)]
    pub no_webhooks: bool,
    /// Which Work an object goes into [default: the controller's with --hub, else kubefleet]
    #[arg(long, value_enum, value_name = "LAYOUT")]
    pub layout: Option<LayoutChoice>,
    #[command(flatten)]
    pub rendering: RenderingFlags,
    #[command(flatten)]
    pub secrets: SecretsFlag,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    /// For a pull request's comment
    Markdown,
    Json,
}

fn glob(text: &str) -> Result<Glob, globset::Error> {
    Glob::new(text.trim_start_matches("./").trim_end_matches('/'))
}

impl Args {
    /// A flag wins over what a hub tells. Where nothing tells of our controller, KubeFleet's generator is assumed.
    pub fn options(&self, hub: &HubFacts) -> Options {
        let given = Settings {
            layout: self.layout.map(LayoutChoice::layout),
            ..self.rendering.settings()
        };
        let unpublished = Policy {
            layout: Layout::KubeFleet,
            hub_mode: hub.envelope_mode,
            ..Policy::default()
        };
        let policy = given.over(hub.settings.clone().unwrap_or_default().over(unpublished));
        let mut agent = hub.agent();
        agent.flags.enable_workload |= self.enable_workload;
        agent.flags.disable_webhooks |= self.no_webhooks;
        agent.is_v0_3 = agent.is_v0_3.or(policy
            .envelope_overrides
            .map(|pin| pin == EnvelopeMode::Wrapper));
        Options {
            namespace: self.namespace.clone(),
            placement: self.placement.clone(),
            cluster: self.cluster.clone(),
            strict: self.strict,
            unknown_fields: if self.allow_unknown_fields {
                Severity::Warning
            } else {
                Severity::Error
            },
            has_all_placements: true,
            is_compared: self.hub || !self.base.is_empty(),
            policy,
            agent,
            hub_kinds: Kinds::default(),
        }
    }
}
