//! A live hub, or a dump of one.

use std::path::PathBuf;

use anyhow::Result;
use workgen_inspect::facts::Facts;
use workgen_survey::{Reader, Scope, Survey, input};

use crate::flags::{HubFlags, PolicyFlags};
use crate::output::Progress;

#[derive(clap::Args)]
pub struct SourceFlags {
    /// Read a dump, and no hub: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., conflicts_with_all = ["kubeconfig", "context"])]
    files: Vec<PathBuf>,
    #[command(flatten)]
    pub hub: HubFlags,
    #[command(flatten)]
    policy: PolicyFlags,
}

impl SourceFlags {
    /// `None` for a dump.
    pub async fn connect(&self, scope: &Scope) -> Result<Option<Reader>> {
        if !self.files.is_empty() {
            return Ok(None);
        }
        Ok(Some(
            Reader::connect(self.hub.config().await?, scope.clone()).await?,
        ))
    }

    /// `audit` has no use for what lies around the bindings, and spares a hub those lists.
    pub async fn read(&self, reader: Option<&Reader>, with_facts: bool) -> Result<Survey> {
        let Some(reader) = reader else {
            let files = input::read_dump(&self.files, crate::output::warning)?;
            let policy = self.policy.over(&files.facts.hub);
            return Ok(Survey::of_dump(files.dump, files.facts, policy));
        };
        let mut facts = if with_facts {
            reader.facts().await?
        } else {
            Facts::default()
        };
        facts.access = self.hub.access();
        facts.hub = reader
            .hub_facts(self.hub.leader_election_namespace.as_deref())
            .await?;
        let policy = self.policy.over(&facts.hub);
        let progress = Progress::default();
        let show = |objects| progress.show(format_args!("read {objects} objects"));
        Ok(Survey::of_hub(reader, facts, policy, show).await?)
    }
}
