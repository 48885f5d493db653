//! What can keep a placement from being healthy. `words` has the sentence for each.

use workgen_api::{Condition, ResourceSelector};
use workgen_core::Key;

use crate::facts::cluster::{Detail, Stage};
use crate::facts::difference::{Idle, Lack};
use crate::facts::selected::Change;
use crate::kubefleet::rollout::Budget;

#[derive(Clone, Debug)]
pub enum Cause {
    // The hub.
    AgentDown,
    AllMembersSilent,
    NoLeader,
    CannotLeave {
        cluster: String,
    },

    // A member.
    MemberLeaving {
        cluster: String,
    },
    MemberSilent {
        cluster: String,
        seconds: i64,
    },
    MemberUnwell {
        cluster: String,
        condition: Condition,
    },

    // A binding.
    AtStage {
        cluster: String,
        stage: Stage,
        detail: Detail,
        alike: usize,
    },
    /// The member's own trouble comes first, since it may explain the other.
    OnTroubledMember {
        member: Box<Cause>,
        binding: Box<Cause>,
    },
    /// In a report on that one cluster.
    OnThisCluster(Detail),
    WaitsFor {
        cluster: String,
        stage: Stage,
        detail: Detail,
    },
    InRunStage {
        stage: String,
        cause: Box<Cause>,
    },
    StillRuns {
        cluster: String,
    },
    Mismatch {
        cluster: String,
        detail: String,
    },
    Held {
        cluster: String,
        reason: String,
        /// What waits behind it. `None` is the removal of the placement.
        revision: Option<String>,
    },
    HandOverStopped {
        cluster: String,
        detail: String,
    },
    /// What the controller has found, in its own words.
    Finding(String),

    // A rolling update.
    BeingDeleted {
        clusters: usize,
    },
    AwaitsRollout {
        clusters: usize,
        lacks: Vec<Lack>,
    },
    NeverRemoved {
        cluster: String,
        budget: Budget,
    },
    NeverStarts {
        revision: String,
        budget: Budget,
    },
    NextRolloutFails {
        clusters: Vec<String>,
        failure: String,
    },
    PlacementDisagrees(Condition),

    // A staged update run.
    NoRun {
        clusters: usize,
        were_runs_read: bool,
    },
    RunFailed {
        run: String,
        message: String,
    },
    RunLeftOut {
        run: String,
        clusters: usize,
    },
    RunStopped(RunPosition),
    RunNotStarted(RunPosition),
    AwaitsApproval {
        at: RunPosition,
        request: String,
        is_before_stage: bool,
        was_ignored: bool,
    },
    RunUnderWay {
        at: RunPosition,
        pause: Option<String>,
    },

    // The hub holds something newer.
    ChangeDetected,
    RevisionPending(Vec<Change>),
    ChangeUnnoticed(Vec<Change>),
    NamespaceNotFollowed(Vec<Change>),
    NoRunForChanges(Vec<Change>),
    NoRunForRevision(Key),
    /// Without `idle`, the rollout that is under way will bring them.
    ClustersLack {
        clusters: Vec<String>,
        lacks: Vec<Lack>,
        idle: Option<Idle>,
    },
    PlacementUnreadable,
    KindsUnreadable(Vec<String>),

    // Scheduling and selection.
    InvalidSelectors {
        selectors: Vec<ResourceSelector>,
        message: String,
    },
    PolicyUnmet {
        target: Option<usize>,
        message: String,
        refusals: Refusals,
    },
    NoClusterFits(Refusals),
    ClustersToBind(usize),
    ClustersToGiveUp(usize),
    NotScheduledYet,
    NoBindingYet,
    NoBinding,
    SelectsNothing(Vec<ResourceSelector>),
    IdleSelectors(Vec<ResourceSelector>),
}

#[derive(Clone, Debug)]
pub struct RunPosition {
    pub run: String,
    /// `None` past the last one.
    pub stage: Option<String>,
}

/// Why the scheduler has passed clusters over.
#[derive(Clone, Debug)]
pub struct Refusals {
    /// What the required affinity wants of a cluster's labels.
    pub affinity: Option<String>,
    /// Each of the scheduler's reasons, with its clusters.
    pub reasons: Vec<(String, Vec<String>)>,
}
