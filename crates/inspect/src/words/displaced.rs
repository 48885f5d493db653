//! How `audit` and `explain` tell of displaced objects, and of their hand-overs.

use serde::Serialize;
use workgen_core::audit::Assessment;
use workgen_core::hand_over::{Phase, Progress};
use workgen_core::{Displaced, Harm, Key};

use super::command::HubAccess;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DisplacedObject {
    pub work: String,
    /// These two are unknown if the revision can't be rendered.
    pub object: Option<String>,
    pub home: Option<String>,
    pub under_kubefleet: &'static str,
    /// Why it can't be handed over now, and what to do.
    pub obstacle: Option<String>,
    /// How a hand-over would harm it, and what to do first.
    pub harm: Option<&'static str>,
}

impl DisplacedObject {
    pub fn new(displaced: &Displaced) -> Self {
        let (object, home) = displaced
            .found
            .as_ref()
            .map(|(object, home)| (object.to_string(), home.clone()))
            .unzip();
        let under_kubefleet = match displaced.is_in_extra_work {
            true => "delete it at once, and create it again only with the next revision",
            false => "delete it and create it anew with the next revision",
        };
        let obstacle = displaced.obstacle.map(|obstacle| obstacle.to_string());
        let harm = displaced.harm.map(|harm| match harm {
            Harm::ServerSideApplyWithoutForce => {
                "it gets a second field manager, so later edits would conflict under ServerSideApply. First set \
                 serverSideApplyConfig.force in the placement's apply strategy"
            }
            Harm::TooLargeForClientSideApply => {
                "it gets a second field manager, so later edits would conflict, since the member applies an object above \
                 256 KiB server-side. First switch the placement to ServerSideApply with serverSideApplyConfig.force, \
                 or let it be recreated with fleet-workgen/allow-recreate"
            }
        });
        Self {
            work: displaced.work.to_string(),
            object,
            home,
            under_kubefleet,
            obstacle,
            harm,
        }
    }

    pub fn describe(&self) -> String {
        let object = self.object.as_deref().unwrap_or("An object");
        let home = self
            .home
            .as_deref()
            .map(|home| format!(", and its home is {home}"))
            .unwrap_or_default();
        format!(
            "{object} is in Work {}{home}. KubeFleet's generator would {}",
            self.work, self.under_kubefleet
        )
    }

    /// What to know before it is handed over.
    pub fn cautions(&self) -> impl Iterator<Item = String> {
        let obstacle = self
            .obstacle
            .iter()
            .map(|obstacle| format!("It can't be handed over: {obstacle}"));
        obstacle.chain(
            self.harm
                .map(|harm| format!("A hand-over would harm it: {harm}")),
        )
    }
}

#[derive(Clone, Serialize)]
pub struct HandOverReport {
    pub binding: String,
    pub phase: &'static str,
    pub detail: String,
    /// What to do about one that has stopped.
    pub next: Option<String>,
    /// It is neither queued nor stopped.
    #[serde(skip)]
    pub is_running: bool,
    /// It has stopped, and is tried again by itself.
    #[serde(skip)]
    pub is_retried: bool,
}

impl HandOverReport {
    pub fn new(binding: &Key, progress: &Progress, hub: &HubAccess) -> Self {
        Self {
            binding: binding.to_string(),
            phase: progress.phase.as_str(),
            detail: progress.to_string(),
            next: progress.remedy().map(|remedy| hub.complete(&remedy)),
            is_retried: progress.phase == Phase::NotTaken,
            is_running: !matches!(
                progress.phase,
                Phase::Queued(_) | Phase::NotTaken | Phase::Unhealthy
            ),
        }
    }

    /// The one between its own Works, and then those of Works that are leaving.
    pub fn all_of(binding: &Key, assessment: &Assessment, hub: &HubAccess) -> Vec<Self> {
        let own = assessment.plan().and_then(|plan| plan.hand_over.as_ref());
        own.into_iter()
            .chain(&assessment.departures)
            .map(|progress| Self::new(binding, progress, hub))
            .collect()
    }
}
