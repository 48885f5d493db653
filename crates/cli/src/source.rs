//! A live hub, or a dump of one.

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use futures::future::try_join_all;
use workgen_api::{Kind, Resource};
use workgen_core::Key;
use workgen_inspect::{explain::hub::HubFacts, facts::Facts, kubefleet::agent::AgentFlags};
use workgen_survey::{FenceState, Leadership, Reader, Scope, Survey, Unread, input};

use crate::{
    flags::{HubFlags, PolicyFlags},
    output::Progress,
};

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

/// What was read at one moment.
pub struct Reading {
    pub survey: Survey,
    pub surroundings: Facts,
}

impl SourceFlags {
    /// `None` for a dump.
    pub async fn connect(&self, scope: &Scope) -> Result<Option<Reader>> {
        if !self.files.is_empty() {
            return Ok(None);
        }
        Ok(Some(Reader::connect(self.hub.config().await?, scope.clone()).await?))
    }

    /// `audit` has no use for the surroundings, and spares a hub their lists.
    pub async fn read(&self, reader: Option<&Reader>, with_surroundings: bool) -> Result<Reading> {
        let (survey, mut surroundings, unread) = match reader {
            Some(reader) => {
                // KubeFleet writes a binding or a snapshot before the status that tells of it, so the statuses go first.
                let mut surroundings =
                    if with_surroundings { read_surroundings(reader).await? } else { Facts::default() };
                surroundings.access = self.hub.access();
                surroundings.hub = hub_facts(reader, &self.hub).await?;
                let (progress, policy) = (Progress::default(), self.policy.over(&surroundings.hub));
                let survey =
                    Survey::of_hub(reader, policy, |objects| progress.show(format_args!("read {objects} objects")))
                        .await?;
                (survey, surroundings, reader.unread())
            }
            None => {
                let input::Files { dump, surroundings, unread } =
                    input::read_dump(&self.files, crate::output::warning)?;
                let policy = self.policy.over(&surroundings.hub);
                (Survey::of_dump(dump, unread.clone(), policy), surroundings, unread)
            }
        };
        for (kind, why) in unread {
            let why = match why {
                // Older hubs lack the namespaced kinds, and then there is nothing of them to miss.
                Unread::NotServed if (Resource { kind }).is_namespaced() => continue,
                Unread::NotServed => "the hub lacks this kind".into(),
                Unread::Forbidden => "not permitted".into(),
                Unread::OnlyIn(namespace) => format!("permitted only in {namespace}"),
            };
            surroundings.unread.insert(Resource { kind }.family().into(), why);
        }
        Ok(Reading { survey, surroundings })
    }
}

async fn read_surroundings(reader: &Reader) -> Result<Facts> {
    // Ages count to the start, so that a slow list can't make a heartbeat look old.
    let now = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second())?;
    let surroundings = RefCell::new(Facts::at(now));
    let read =
        async |resource| reader.read(resource, false, |json| surroundings.borrow_mut().add(resource, json)).await;
    // A heartbeat that is read after its copy would look as if it had not been copied.
    read(Resource::INTERNAL_MEMBER).await?;
    let whole = [Kind::MemberCluster, Kind::ClusterResourceOverrideSnapshot, Kind::ResourceOverrideSnapshot];
    try_join_all(Resource::RELATED.into_iter().chain(whole.map(Resource::from)).map(read)).await?;
    Ok(surroundings.into_inner())
}

pub async fn hub_facts(reader: &Reader, flags: &HubFlags) -> Result<HubFacts> {
    let fence = reader.fence().await;
    let Leadership { settings, is_led, renewed, .. } =
        reader.leadership(&fence, flags.leader_election_namespace.as_deref()).await?;
    Ok(HubFacts {
        settings,
        // Whatever depends on the mode says that it is unknown, and all else can go on.
        envelope_mode: reader.envelope_mode().await.ok(),
        is_leaderless: is_led == Some(false) && matches!(fence.state, FenceState::Standing | FenceState::Incomplete),
        last_led: renewed,
        agent_flags: reader.hub_agent_arguments().await.map(|arguments| AgentFlags::parse(&arguments)),
    })
}

impl Reading {
    /// Every placement that an object, a binding or a snapshot tells of, with its bindings.
    pub fn placements(&self) -> BTreeMap<Key, Vec<Key>> {
        let known = self.surroundings.placements.keys().cloned().chain(self.survey.placements_with_snapshots());
        let mut placements: BTreeMap<_, _> = known.map(|key| (key, Vec::new())).collect();
        for key in self.survey.binding_keys() {
            let name =
                self.survey.placement_of(&key).filter(|name| !name.is_empty()).unwrap_or_else(|| "(unknown)".into());
            placements.entry(Key::new(key.namespace(), &name)).or_default().push(key);
        }
        placements
    }

    /// Whether there is anything to say of its selected objects: it exists, or may do so unseen.
    pub fn may_select(&self, placement: &Key) -> bool {
        let kind = if placement.is_namespaced() { "ResourcePlacement" } else { "ClusterResourcePlacement" };
        self.surroundings.placements.contains_key(placement) || self.survey.unread.get(kind) == Some(&Unread::Forbidden)
    }

    /// The kinds that the user may not read, or not everywhere.
    pub fn withheld(&self) -> Vec<String> {
        let withheld = self
            .surroundings
            .unread
            .iter()
            .filter(|(what, why)| why.contains("permitted") && *what != Resource::INTERNAL_MEMBER.kind);
        withheld.map(|(what, why)| format!("{what} ({why})")).collect()
    }

    /// For an error that a missing permission might explain.
    pub fn with_what_is_unread(&self, error: anyhow::Error) -> String {
        let withheld = self.withheld();
        if withheld.is_empty() { error.to_string() } else { format!("{error}. Not looked at: {}", withheld.join(", ")) }
    }

    pub fn sees_cluster_scope(&self) -> bool {
        !self.survey.unread.contains_key(Kind::ClusterResourceBinding.name())
    }

    /// Whether the hub is known to have neither such a member nor a binding for it.
    pub fn lacks_cluster(&self, name: &str) -> bool {
        let is_bound = |key: &Key| {
            self.survey
                .binding(key)
                .is_some_and(|binding| binding.is_ok_and(|binding| binding.spec.target_cluster == name))
        };
        self.survey.cluster(name).is_none()
            && !self.survey.unread.contains_key(Kind::MemberCluster.name())
            && !self.survey.binding_keys().iter().any(is_bound)
    }
}
