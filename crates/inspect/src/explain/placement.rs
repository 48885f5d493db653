//! One placement in one report, however many clusters it has.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use workgen_core::{Key, ResolvedMode};

use crate::{
    explain::{
        issue::{Issue, State},
        staged::RunReport,
    },
    facts::{
        cluster::{ClusterStatus, Stage},
        placement::PlacementFacts,
        problems::{self, Group, ProblemKind},
    },
    words::text::{count, some_of},
};

#[derive(Clone, Serialize)]
pub struct Summary {
    pub name: String,
    pub namespace: String,
    pub state: State,
    pub why: String,
    /// Clusters that have come to the end of the rollout.
    pub done: usize,
    pub total: usize,
    pub since: Option<Timestamp>,
}

impl Summary {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlacementReport {
    #[serde(flatten)]
    pub summary: Summary,
    pub latest_revision: Option<String>,
    /// The revision that the rollout is heading for.
    pub goal_revision: Option<String>,
    /// The mode of its next rollout.
    pub envelope_overrides: ResolvedMode,
    pub run: Option<RunReport>,
    /// The newest run, if it has failed to initialize.
    pub failed_run: Option<String>,
    /// What is wrong with the hub itself.
    pub hub: Vec<Issue>,
    /// The cluster that is furthest behind, if any is.
    pub blocker: Option<ClusterStatus>,
    pub issues: Vec<Issue>,
    pub problems: Vec<Group>,
    pub clusters: Vec<ClusterStatus>,
    pub not_looked_at: Vec<String>,
    pub now: Timestamp,
}

/// The state and the reason of these clusters, which have these issues.
pub(crate) fn verdict<'a>(
    issues: &[Issue],
    clusters: impl Iterator<Item = &'a ClusterStatus> + Clone,
) -> (State, String) {
    let with =
        |kind| clusters.clone().filter(|status| status.problems.iter().any(|problem| problem.kind == kind)).count();
    match issues.first() {
        Some(issue) => (issue.state, issue.cause.clone()),
        None if clusters.clone().any(|status| status.stage == Stage::Compared) => {
            (State::ReportingDiffs, format!("{} with diffs", count(with(ProblemKind::Diff), "cluster")))
        }
        None if with(ProblemKind::Drift) > 0 => {
            (State::Healthy, format!("available; {} with drifts", count(with(ProblemKind::Drift), "cluster")))
        }
        None if clusters.clone().next().is_none() => (State::Healthy, "its policy wants no cluster".into()),
        None => (State::Healthy, "available everywhere".into()),
    }
}

impl PlacementFacts<'_> {
    pub fn report(&self) -> PlacementReport {
        let (issues, clusters) = (self.issues(), &self.clusters);
        let (state, why) = verdict(&issues, clusters.iter());
        let summary = Summary {
            name: self.key.name().into(),
            namespace: self.key.namespace().into(),
            state,
            why,
            done: clusters.iter().filter(|status| status.is_done()).count(),
            total: clusters.len() + self.unscheduled_counts().0,
            since: issues.first().and_then(|issue| issue.since),
        };
        PlacementReport {
            summary,
            latest_revision: self.latest(),
            goal_revision: self.goal(),
            envelope_overrides: self.policy.envelope_mode(),
            run: self.run_report(),
            failed_run: self.misfired_run().map(|run| run.metadata.name.clone()),
            hub: self.surroundings.hub_issues(),
            blocker: self.blocker().cloned(),
            issues,
            problems: problems::group(
                clusters
                    .iter()
                    .flat_map(|status| status.problems.iter().map(|problem| (status.cluster.as_str(), problem))),
            ),
            clusters: clusters.clone(),
            not_looked_at: self.not_looked_at(),
            now: self.surroundings.now,
        }
    }

    /// What could not be read, less what has no bearing on this placement.
    fn not_looked_at(&self) -> Vec<String> {
        let bears = |family: &str| match family {
            "StagedUpdateRun" => self.is_external() || self.placement().is_none(),
            "ApprovalRequest" => self.run_report().is_some_and(|run| run.approval.is_some()),
            "ResourceOverride" => false,
            "InternalMemberCluster" => {
                self.clusters.iter().any(|status| self.surroundings.member_issue(&status.cluster).is_some())
            }
            _ => true,
        };
        let mut unread: Vec<_> = self
            .surroundings
            .unread
            .iter()
            .filter(|(family, _)| bears(family))
            .map(|(what, why)| format!("{what} ({why})"))
            .collect();
        if self.placement().is_none() && self.surroundings.has_read("ResourcePlacement") {
            unread.push("the placement itself (there is none of this name)".into());
        }
        match self.selected() {
            Some(selected) if !selected.unread.is_empty() => {
                let kinds = Vec::from_iter(selected.unread.iter().map(|type_| &type_.kind).collect::<BTreeSet<_>>());
                unread.push(format!("selected objects of kind {} (not permitted)", some_of(&kinds, 6)));
            }
            None if self.placement().is_some() => {
                unread.push("the selected objects (they are read for one placement, and with --wait)".into());
            }
            _ => {}
        }
        let members = self.clusters.iter().filter_map(|status| self.surroundings.members.get(&status.cluster));
        let unheard = members.filter(|member| member.status.agent_status.is_empty()).count();
        unread.extend((unheard > 0).then(|| format!("heartbeats (none is recorded for {})", count(unheard, "member"))));
        unread
    }
}
