//! What holds up a rollout, on a cluster or in the strategy, and what is wrong with clusters that are green.

use std::collections::BTreeSet;

use workgen_api::{ConditionStatus, CountOrPercent, keys};
use workgen_core::Key;

use crate::{
    displaced::HandOverReport,
    explain::issue::{Issue, State, changed},
    facts::{
        cluster::{ClusterStatus, Stage},
        placement::PlacementFacts,
    },
    words::text::{count, some_of},
};

impl PlacementFacts<'_> {
    /// The clusters that are to keep the placement. What fails on the others holds nothing up.
    fn staying(&self) -> impl Iterator<Item = &ClusterStatus> {
        self.clusters.iter().filter(|status| !status.unscheduled && !self.surroundings.is_leaving(&status.cluster))
    }

    /// The cluster that is furthest behind. One that the rollout has reached explains more than one that it holds back.
    pub(crate) fn blocker(&self) -> Option<&ClusterStatus> {
        let unfinished = self.staying().filter(|status| !status.stage.is_done());
        unfinished.min_by_key(|status| {
            // Of clusters in the same trouble, one that still reports shows that silence is not the cause.
            let is_silent = self.surroundings.member_issue(&status.cluster).is_some();
            (!status.stage.is_failure(), status.held_back, status.stage, status.is_behind, is_silent, status.since)
        })
    }

    pub(crate) fn cluster_issue(&self, status: &ClusterStatus, alike: usize) -> Issue {
        let (stage, next) = status.stage.words();
        let own_remedy = status.problems.iter().find(|problem| problem.describe() == status.cause);
        let next = own_remedy.and_then(|problem| problem.next.as_deref()).unwrap_or(next);
        let others = if alike > 0 { format!(" and {alike} more") } else { String::new() };
        let state = if status.stage.is_failure() { State::Failed } else { State::RollingOut };
        let cause = format!("{stage} on {}{others}: {}", status.cluster, status.cause);
        // A failed binding is updated whatever the strategy, so the fix may be on its way.
        Issue::new(state, cause, status.since, next)
            .on(&status.cluster)
            .lasting(status.is_lasting && !status.awaits_change())
    }

    /// The worst first.
    pub(crate) fn issues(&self) -> Vec<Issue> {
        self.surroundings.after_outages(self.own_issues())
    }

    fn own_issues(&self) -> Vec<Issue> {
        let mut issues = Vec::new();
        if let Some(deleted) = self.placement().and_then(|placement| placement.metadata.deletion_timestamp.as_ref()) {
            let cause = format!("it is being deleted, and is still on {}", count(self.clusters.len(), "cluster"));
            return vec![Issue::new(
                State::RollingOut,
                cause,
                deleted.parse().ok(),
                "If this lasts, look at its bindings' finalizers.",
            )];
        }
        let of_members: Vec<_> =
            self.clusters.iter().filter_map(|status| self.surroundings.member_issue(&status.cluster)).collect();
        // A cluster that has not been started on is explained by the strategy.
        let blocker = self.blocker().filter(|blocker| blocker.stage != Stage::NotStarted || !self.is_external());
        if let Some(blocker) = blocker {
            let mut issue =
                self.cluster_issue(blocker, self.staying().filter(|status| status.stage == blocker.stage).count() - 1);
            if let Some(member) = of_members
                .iter()
                .find(|member| member.clusters == issue.clusters && blocker.stage >= Stage::ApplyFailed)
            {
                (issue.cause, issue.next) = (format!("{}. {}", member.cause, issue.cause), member.next.clone());
            }
            issues.push(issue);
        }
        let behind = self
            .clusters
            .iter()
            .filter(|status| {
                status.is_behind || status.held_back || status.unscheduled || status.stage == Stage::NotStarted
            })
            .count();
        issues.extend(match self.is_external() {
            true => self.staged_issue(behind),
            false => (behind > 0 && blocker.is_none())
                .then(|| self.deadlock().or_else(|| self.stranded()).unwrap_or_else(|| self.awaited(behind))),
        });
        issues.extend(self.outdated_issues());
        issues.extend(self.misfire_issue(issues.is_empty()));
        issues.extend(self.scheduling_issue().into_iter().chain(of_members).chain(self.selection_issue()));
        for (failure, (since, clusters)) in
            self.coming_failures.iter().filter(|(failure, _)| blocker.is_none_or(|blocker| blocker.cause != **failure))
        {
            let cause = format!("the next rollout will fail on {}: {failure}", some_of(clusters, 3));
            let issue = Issue::new(
                State::Degraded,
                cause,
                *since,
                "Fix the override before it reaches a cluster; `preview` tries a fix offline.",
            );
            issues.push(Issue {
                clusters: clusters.clone(),
                ..issue.lasting(self.changes.as_ref().is_none_or(Vec::is_empty))
            });
        }
        issues.extend(
            self.clusters.iter().flat_map(|status| mismatch_issues(&self.key, status, &self.surroundings.access)),
        );
        issues.extend(self.clusters.iter().flat_map(wrong_mode_issues));
        issues.extend(self.clusters.iter().filter_map(hand_over_issue));
        if issues.is_empty() {
            issues.extend(self.disagreement());
        }
        for issue in &mut issues {
            issue.cause = self.surroundings.access.complete(&issue.cause);
            issue.next = self.surroundings.access.complete(&issue.next);
        }
        issues.sort_by_key(|issue| issue.state);
        issues
    }

    fn awaited(&self, behind: usize) -> Issue {
        let coming = || self.differences.iter().filter(|difference| difference.comes_by_itself);
        let what = Vec::from_iter(coming().map(|difference| &difference.what).collect::<BTreeSet<_>>());
        let with = if what.is_empty() { String::new() } else { format!(", for {}", some_of(&what, 2)) };
        let cause = format!(
            "the rollout strategy has yet to update or remove {}{with}; none is failing",
            count(behind, "cluster")
        );
        let has_new_revision = self.staying().any(|status| Some(&status.revision) != self.goal().as_ref());
        let revised = self.masters.last().and_then(|master| master.created).filter(|_| has_new_revision);
        let since = coming().map(|difference| difference.since).chain([revised]).flatten().max();
        Issue::new(State::RollingOut, cause, since, Stage::NotStarted.words().1)
    }

    /// With a target of 0, KubeFleet never removes a binding that is not ready.
    fn stranded(&self) -> Option<Issue> {
        let is_unready = |status: &&ClusterStatus| status.unscheduled && status.stage <= Stage::NotAvailable;
        let status = self.clusters.iter().find(is_unready).filter(|_| self.target() == Some(0))?;
        let cause = format!(
            "its policy wants no cluster, and KubeFleet never removes {} while it is not ready",
            status.cluster
        );
        let binding = self.kubectl_arguments("resourcebinding", status.key.name());
        Some(
            Issue::new(State::Stuck, cause, self.spec_changed(), self.kubectl(&format!("delete {binding}")))
                .on(&status.cluster),
        )
    }

    /// At least the target less `maxUnavailable` must stay ready, so clusters that were never found use up the budget.
    fn deadlock(&self) -> Option<Issue> {
        let (placement, ready) = (self.placement()?, self.staying().count());
        let held = self
            .staying()
            .filter(|status| status.held_back)
            .map(|status| status.held_since)
            .min()
            .filter(|_| ready == self.clusters.len())?;
        let target = self.target().unwrap_or(ready);
        let budget = match &placement.spec.strategy.rolling_update.max_unavailable {
            Some(CountOrPercent::Count(count)) => *count,
            Some(CountOrPercent::Percent(text)) => text
                .strip_suffix('%')
                .map_or(text.parse(), |percent| percent.parse().map(|percent: usize| (target * percent).div_ceil(100)))
                .ok()?,
            None => target.div_ceil(4),
        };
        let missing = target.saturating_sub(ready);
        let goal = self.goal().unwrap_or_default();
        let cause = match missing {
            _ if budget > missing => return None,
            0 => format!("{goal} can never start: maxUnavailable is 0, so no cluster may be updated"),
            _ => format!(
                "{goal} can never start: the policy wants {target} clusters and has {ready}, and the {missing} missing use up maxUnavailable ({budget})"
            ),
        };
        Some(Issue::new(
            State::Stuck,
            cause,
            held,
            format!("Ask for no more clusters than there are, add one, or raise maxUnavailable to {}.", missing + 1),
        ))
    }

    /// KubeFleet's own verdict, where all that we have read looks well.
    fn disagreement(&self) -> Option<Issue> {
        let types = ["RolloutStarted", "Overridden", "WorkSynchronized", "Applied", "Available", "DiffReported"];
        let stated = types
            .into_iter()
            .filter_map(|type_| self.stated(type_))
            .find(|stated| stated.status == ConditionStatus::False)?;
        let cause = format!("the placement still says {}=False: {}", stated.type_, stated.message);
        Some(Issue::new(State::RollingOut, cause, changed(stated), "If this lasts, check KubeFleet's hub agent."))
    }
}

fn mismatch_issues(
    placement: &Key,
    status: &ClusterStatus,
    hub: &crate::words::command::HubAccess,
) -> impl Iterator<Item = Issue> {
    status.mismatches.iter().map(move |finding| {
        // With another stamp the Work is out of date, and is written again. Through `v1`, kubectl would drop a field.
        let repair = finding.work.as_ref().map(|work| {
            let (namespace, name) = (work.namespace(), work.name());
            format!(
                "{} works.v1beta1.placement.kubernetes-fleet.io -n {namespace} {name} --overwrite {}={}  \
                 # or, for all of them, `{}`. {}",
                hub.kubectl("annotate"),
                keys::STAMP_SNAPSHOT,
                keys::REPAIR,
                hub.workgen(&format!("repair {placement}")),
                keys::GUARD_RAIL
            )
        });
        let cause = format!("a mismatch on {}: {}", status.cluster, finding.detail);
        let issue = Issue::new(
            State::Degraded,
            cause,
            status.since,
            repair.unwrap_or_else(|| "Remove the cause that it names.".into()),
        );
        issue.on(&status.cluster).lasting(!status.awaits_change())
    })
}

fn hand_over_issue(status: &ClusterStatus) -> Option<Issue> {
    let HandOverReport { detail, next, .. } = status.hand_over.as_ref()?;
    let issue = Issue::new(State::Degraded, format!("on {}: {detail}", status.cluster), None, next.as_ref()?);
    Some(issue.on(&status.cluster).lasting(true))
}

fn wrong_mode_issues(status: &ClusterStatus) -> impl Iterator<Item = Issue> {
    status.wrong_modes.iter().map(|finding| {
        let next = "Leave the mode to the hub: unset envelopeOverrides in the chart. Then roll out a new revision.";
        Issue::new(State::Degraded, finding.detail.clone(), status.since, next).on(&status.cluster).lasting(true)
    })
}
