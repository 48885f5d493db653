//! The sentence for each cause. It has the placement as its subject, and no full stop.

use std::fmt::{self, Display};

use workgen_api::ResourceSelector;

use super::text::{count, duration, some_of};
use crate::explain::cause::{Cause, Refusals, RunPosition};
use crate::facts::difference::{Idle, Lack};
use crate::facts::selected::{Change, ChangeKind};

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(sentence(self).trim_end())
    }
}

fn sentence(cause: &Cause) -> String {
    use Cause::*;
    let clusters_in = |number: &usize| count(*number, "cluster");
    match cause {
        AgentDown => "KubeFleet's hub agent is down: it copies no heartbeats, and so makes no revision and moves no \
                      rollout"
            .into(),
        AllMembersSilent => "every member is silent, so KubeFleet's hub agent is probably down".into(),
        NoLeader => "a fence keeps KubeFleet's generator out, and no fleet-workgen leads, so no Work or status is \
                     written"
            .into(),
        CannotLeave { cluster } => format!("{cluster} can't leave the fleet"),

        MemberLeaving { cluster } => format!("{cluster} is leaving the fleet"),
        MemberSilent { cluster, seconds } => format!(
            "{cluster} is silent: its member agent has sent no heartbeat for {}, so its reports may be old",
            duration(*seconds)
        ),
        MemberUnwell { cluster, condition } => {
            format!("{cluster} reports {}=False ({}) {}", condition.type_, condition.reason, condition.message)
        }

        AtStage { cluster, stage, detail, alike: 0 } => format!("{stage} on {cluster}: {detail}"),
        AtStage { cluster, stage, detail, alike } => format!("{stage} on {cluster} and {alike} more: {detail}"),
        OnTroubledMember { member, binding } => format!("{member}. {binding}"),
        OnThisCluster(detail) => detail.to_string(),
        WaitsFor { cluster, stage, detail } => format!("the rollout waits for {cluster} ({stage}): {detail}"),
        InRunStage { stage, cause } => format!("{cause}. This cluster is in stage {stage}"),
        StillRuns { cluster } => format!("{cluster} still runs what was taken from it: its Work is terminating"),
        Mismatch { cluster, detail } => format!("a mismatch on {cluster}: {detail}"),
        Held { cluster, reason, revision } => {
            let change =
                revision.as_ref().map_or("the placement's removal".into(), |name| format!("the change to {name}"));
            format!("{cluster} is held, for {reason:?}, and {change} waits for that to end")
        }
        HandOverStopped { cluster, detail } => format!("on {cluster}: {detail}"),
        Finding(detail) => detail.clone(),

        BeingDeleted { clusters } => format!("it is being deleted, and is still on {}", clusters_in(clusters)),
        AwaitsRollout { clusters, lacks } => {
            let purpose = if lacks.is_empty() { String::new() } else { format!(", for {}", listed(lacks, 2)) };
            format!(
                "the rollout strategy has yet to update or remove {}{purpose}; none is failing",
                clusters_in(clusters)
            )
        }
        NeverRemoved { cluster, budget } if budget.target == 0 => {
            format!("its policy wants no cluster, and KubeFleet never removes {cluster} while it is not ready")
        }
        NeverRemoved { cluster, budget } => format!(
            "KubeFleet never removes {cluster}: the policy wants {}, {} are ready, and maxUnavailable is {}",
            clusters_in(&budget.target),
            budget.ready,
            budget.max_unavailable
        ),
        NeverStarts { revision, budget } if budget.missing() == 0 => {
            format!("{revision} can never start: maxUnavailable is 0, so no cluster may be updated")
        }
        NeverStarts { revision, budget } => format!(
            "{revision} can never start: the policy wants {} and has {}, and the {} missing use up \
             maxUnavailable ({})",
            clusters_in(&budget.target),
            budget.ready,
            budget.missing(),
            budget.max_unavailable
        ),
        NextRolloutFails { clusters, failure } => {
            format!("the next rollout will fail on {}: {failure}", some_of(clusters, 3))
        }
        PlacementDisagrees(stated) => format!("the placement still says {}=False: {}", stated.type_, stated.message),

        NoRun { clusters, were_runs_read } => format!(
            "its strategy is External and no staged update run {}, so nothing moves on {}",
            if *were_runs_read { "names it" } else { "was seen" },
            clusters_in(clusters)
        ),
        RunFailed { run, message } => format!("the update run {run} failed for good: {}", gist(message)),
        RunLeftOut { run, clusters } => {
            format!("the update run {run} has ended, and left out {}", clusters_in(clusters))
        }
        RunStopped(at) => format!("the update run {} is stopped at {}", at.run, stage(at)),
        RunNotStarted(at) => format!("the update run {} has not been started, and is at {}", at.run, stage(at)),
        AwaitsApproval { at, request, is_before_stage, was_ignored } => format!(
            "the update run {} waits for the approval {request}, {} {}{}",
            at.run,
            if *is_before_stage { "before" } else { "after" },
            stage(at),
            if *was_ignored {
                ". KubeFleet ignores the one given, which lacks the request's observedGeneration"
            } else {
                ""
            }
        ),
        RunUnderWay { at, pause: None } => format!("the update run {} is at {}", at.run, stage(at)),
        RunUnderWay { at, pause: Some(why) } => format!("the update run {} is at {}: {why}", at.run, stage(at)),

        ChangeDetected => "KubeFleet has seen a change on the hub, and has yet to make a revision of it".into(),
        RevisionPending(changes) => format!("KubeFleet has yet to make a revision with {}", listed(changes, 3)),
        ChangeUnnoticed(changes) => format!("no revision has {}: KubeFleet has not noticed", listed(changes, 3)),
        NamespaceNotFollowed(changes) => {
            format!("no revision has {}: KubeFleet follows no change in this namespace", listed(changes, 3))
        }
        NoRunForChanges(changes) => {
            format!("its strategy is External, and no update run brings {}", listed(changes, 3))
        }
        NoRunForRevision(revision) => format!("its strategy is External, and no update run brings {revision}"),
        ClustersLack { clusters, lacks, idle } => clusters_lack(clusters, lacks, *idle),
        PlacementUnreadable => "it may be out of date, since you may not read the placement on the hub".into(),
        KindsUnreadable(kinds) => format!(
            "it may be out of date, since you may not read its objects of kind {} on the hub",
            some_of(kinds, 4)
        ),

        InvalidSelectors { selectors, message } => {
            format!("its resource selectors ({}) are invalid: {}", named(selectors), gist(message))
        }
        PolicyUnmet { target: None, message, refusals } => format!("its policy is not met: {message}{refusals}"),
        PolicyUnmet { target: Some(target), message, refusals } => {
            format!("its policy wants {}, and is not met: {message}{refusals}", clusters_in(target))
        }
        NoClusterFits(refusals) => format!("it is scheduled on no cluster{refusals}"),
        ClustersToBind(clusters) => format!("the scheduler has yet to bind {}", clusters_in(clusters)),
        ClustersToGiveUp(clusters) => format!("the scheduler has yet to give up {}", clusters_in(clusters)),
        NotScheduledYet => "KubeFleet has not scheduled its current spec yet".into(),
        NoBindingYet => "it is scheduled, but has no binding yet".into(),
        NoBinding => "it has no binding, so the scheduler has picked no cluster".into(),
        SelectsNothing(selectors) if selectors.is_empty() => "it selects nothing, so zero objects are placed".into(),
        SelectsNothing(selectors) => {
            format!("it selects nothing, so zero objects are placed: nothing matches {}", named(selectors))
        }
        IdleSelectors(selectors) => format!("nothing matches its selector of {}", named(selectors)),
    }
}

fn clusters_lack(clusters: &[String], lacks: &[Lack], idle: Option<Idle>) -> String {
    let lack = format!(
        "{} ({}) to get {}",
        count(clusters.len(), "cluster"),
        some_of(clusters, 3),
        listed(lacks, 2)
    );
    let why = match idle {
        None => return format!("the rollout under way is for {lack}"),
        Some(Idle::NeedsRun) => {
            return format!("its strategy is External, and it takes an update run for {lack}");
        }
        Some(Idle::OverrideNamesNoPlacement) => {
            "starts no rollout for an override without spec.placement"
        }
        Some(Idle::Relabelled) => "starts no rollout for a change of a cluster's labels",
        Some(Idle::Overdue) => {
            "has started no rollout for it, as after a change of a cluster's labels"
        }
    };
    format!("it takes the next rollout for {lack}: KubeFleet {why}")
}

/// KubeFleet's messages have the cause last.
fn gist(message: &str) -> &str {
    message.rsplit("client error: ").next().unwrap_or(message)
}

fn stage(at: &RunPosition) -> String {
    at.stage
        .as_ref()
        .map_or("its end".into(), |stage| format!("stage {stage}"))
}

fn listed(items: &[impl Display], most: usize) -> String {
    some_of(&Vec::from_iter(items.iter().map(ToString::to_string)), most)
}

fn named(selectors: &[ResourceSelector]) -> String {
    let name = |selector: &ResourceSelector| match selector.name.as_str() {
        "" => format!("{} by labels", selector.kind),
        name => format!("{} {name}", selector.kind),
    };
    some_of(&Vec::from_iter(selectors.iter().map(name)), 3)
}

/// It ends a sentence.
impl Display for Refusals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(wants) = &self.affinity {
            write!(
                f,
                ". Its affinity {}",
                wants.replace(", and the label is absent", "")
            )?;
        }
        for (reason, clusters) in self.reasons.iter().take(3) {
            write!(f, ". On {}: {reason}", some_of(clusters, 3))?;
        }
        Ok(())
    }
}

impl Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Strategy(type_) => write!(f, "the new apply strategy ({type_})"),
            Self::Override(key) => write!(f, "the override {key} as it is now"),
            Self::RemovalOf(key) => write!(f, "the removal of the override {key}"),
        }
    }
}

impl Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            ChangeKind::Added => "added",
            ChangeKind::Changed => "changed",
            ChangeKind::Removed => "removed",
        };
        write!(f, "{} ({what})", self.id)
    }
}
