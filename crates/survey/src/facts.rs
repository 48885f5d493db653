//! Reads what lies around the bindings.

use std::cell::RefCell;

use futures::future::try_join_all;
use jiff::{Timestamp, Unit};
use workgen_api::{Family, Kind};
use workgen_hub::HubError;
use workgen_inspect::facts::{Facts, hub::HubFacts};
use workgen_inspect::kubefleet::agent::AgentFlags;

use crate::{FenceState, Reader};

impl Reader {
    /// The placements, their runs and overrides, and the members.
    pub async fn facts(&self) -> Result<Facts, HubError> {
        // Ages count to the start, so that a slow list can't make a heartbeat look old.
        let now = Timestamp::now();
        let whole_seconds = jiff::TimestampRound::new()
            .smallest(Unit::Second)
            .mode(jiff::RoundMode::Trunc);
        let facts = RefCell::new(Facts::at(now.round(whole_seconds).unwrap_or(now)));
        let read = async |kind| {
            self.read(kind, false, |json| facts.borrow_mut().add(kind, json))
                .await
        };
        // A heartbeat that is read after its copy would look as if it had not been copied.
        read(Kind::InternalMemberCluster).await?;
        let is_wanted = |kind: &Kind| {
            !matches!(
                kind.family(),
                Family::InternalMember | Family::Binding | Family::Snapshot | Family::Work
            )
        };
        try_join_all(Kind::ALL.iter().copied().filter(is_wanted).map(read)).await?;
        Ok(facts.into_inner())
    }

    /// `lease_namespace` is the one that the user has named.
    pub async fn hub_facts(&self, lease_namespace: Option<&str>) -> Result<HubFacts, HubError> {
        let fence = self.fence().await;
        let leadership = self.leadership(&fence, lease_namespace).await?;
        let is_fenced = matches!(fence.state, FenceState::Standing | FenceState::Incomplete);
        Ok(HubFacts {
            settings: leadership.settings,
            // Whatever depends on the mode says that it is unknown, and all else can go on.
            envelope_mode: self.envelope_mode().await.ok(),
            is_leaderless: is_fenced && leadership.is_led == Some(false),
            last_led: leadership.renewed,
            agent_flags: self
                .hub_agent_arguments()
                .await
                .map(|arguments| AgentFlags::parse(&arguments)),
        })
    }
}
