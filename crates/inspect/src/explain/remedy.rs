//! What to do about an issue. A command is always for one cluster, so that its words can name that.

use jiff::Timestamp;
use workgen_core::{Key, ObjectId};

use crate::facts::cluster::Stage;
use crate::kubefleet::member::MemberFault;

#[derive(Clone, Debug)]
pub enum Remedy {
    OnHub(HubCommand),
    OnMember {
        cluster: String,
        object: ObjectId,
        command: MemberCommand,
    },
    Advice(Advice),
}

#[derive(Clone, Debug)]
pub enum HubCommand {
    ListAgentPods,
    ListWorksOfLeaving {
        cluster: String,
    },
    DeleteBinding(Key),
    /// Any change of a placement's spec makes KubeFleet select its objects again.
    ChangeHistoryLimit {
        placement: Key,
        limit: usize,
    },
    /// Makes a revision that changes next to nothing.
    Touch {
        object: ObjectId,
        now: Timestamp,
    },
    CreateRun {
        placement: Key,
        strategy: String,
        lead_time: Option<LeadTime>,
    },
    StartRun(Key),
    LiftHold {
        cluster: String,
    },
    Approve {
        request: Key,
        is_v0_3: Option<bool>,
    },
    ApproveAgain {
        request: Key,
        generation: i64,
        now: Timestamp,
    },
    Repair {
        work: Key,
        placement: Key,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum MemberCommand {
    Describe,
    FindOwningWork,
    FindOwnerToAdoptFrom,
    DeleteImmutable,
}

#[derive(Clone, Debug)]
pub enum Advice {
    ForStage(Stage),
    CheckHubAgent,
    CheckController,
    CheckMemberAgent {
        cluster: String,
    },
    CheckLeavingMember,
    CheckFinalizers,
    FixFirst {
        cluster: String,
    },
    RaiseMaxUnavailable {
        to: usize,
    },
    FixOverride,
    RemoveNamedCause,
    UnpinMode,
    AvoidMove,
    /// What the controller advises, in its own words.
    OfController(String),

    SelectOnce {
        work: String,
    },
    AdoptOrAgree,
    UndoDrift,
    ListOnce,
    InstallCrd {
        kind: String,
    },
    PlaceNamespace(String),
    RaiseQuota,
    SatisfyPolicy,

    CreateFirstRun {
        placement: Key,
    },

    ReplaceFailedRun,
    AwaitRun,
    ChangeAnObject,
    AskForRights,

    FixInvalidSelectors,
    FixIdleSelectors,
    ChangePolicy,
}

impl Remedy {
    pub(crate) fn for_member(cluster: &str, object: &ObjectId, fault: &MemberFault) -> Self {
        let on_member = |command| Self::OnMember {
            cluster: cluster.into(),
            object: object.clone(),
            command,
        };
        match fault {
            MemberFault::HeldByWork(work) => Advice::SelectOnce { work: work.clone() }.into(),
            MemberFault::HeldByUnnamedWork => on_member(MemberCommand::FindOwningWork),
            MemberFault::NotAdoptable => Advice::AdoptOrAgree.into(),
            MemberFault::TakeOverForbidden => on_member(MemberCommand::FindOwnerToAdoptFrom),
            MemberFault::Drifted => Advice::UndoDrift.into(),
            MemberFault::ListedTwice => Advice::ListOnce.into(),
            MemberFault::Immutable => on_member(MemberCommand::DeleteImmutable),
            MemberFault::LacksKind => Advice::InstallCrd {
                kind: object.kind.clone(),
            }
            .into(),
            MemberFault::LacksNamespace => Advice::PlaceNamespace(object.namespace.clone()).into(),
            MemberFault::ExceedsQuota => Advice::RaiseQuota.into(),
            MemberFault::Denied => Advice::SatisfyPolicy.into(),
            MemberFault::NotAvailable => on_member(MemberCommand::Describe),
        }
    }
}

impl From<Advice> for Remedy {
    fn from(advice: Advice) -> Self {
        Self::Advice(advice)
    }
}

impl From<HubCommand> for Remedy {
    fn from(command: HubCommand) -> Self {
        Self::OnHub(command)
    }
}

/// The hub agent makes no revision of a change until some time after it has first looked at it.
#[derive(Clone, Debug)]
pub struct LeadTime {
    /// Under the External strategy it looks only for a run. One that is only initialized moves no cluster.
    pub needs_trial_run: bool,
    pub seconds: i64,
}
