//! Where a binding stands, in words.

use std::fmt::{self, Display};

use crate::facts::cluster::{Detail, NotPicked, Running, Stage};

pub(crate) fn as_text<S: serde::Serializer>(
    value: &impl Display,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

impl From<Stage> for &str {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Undecodable => "undecodable",
            Stage::NoCluster => "cluster missing",
            Stage::OverrideFailed => "override failed",
            Stage::SyncFailed => "sync failed",
            Stage::ApplyFailed => "apply failed",
            Stage::DiffFailed => "diff failed",
            Stage::NotAvailable => "not available",
            Stage::Syncing => "writing Works",
            Stage::Applying => "applying",
            Stage::Comparing => "comparing",
            Stage::NotStarted => "not started",
            Stage::Deleting => "deleting",
            Stage::NotScheduled => "not scheduled",
            Stage::Compared => "compared",
            Stage::Available => "available",
        }
    }
}

impl Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str((*self).into())
    }
}

impl Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Message(message) => f.write_str(message),
            Self::Object(problem) => f.write_str(&problem.describe()),
            Self::MemberFails { type_, work } => {
                write!(
                    f,
                    "the member reports {}=False on Work {work}",
                    type_.as_str()
                )
            }
            Self::MemberIsSilent { type_, work } => {
                write!(
                    f,
                    "the member has not reported {} on Work {work}",
                    type_.as_str()
                )
            }
            Self::StatusLags => {
                f.write_str("the generator has yet to pass the member's report on to the binding")
            }
            Self::StatusMissing => f.write_str("the generator has not reported on it"),
            Self::WorkOutstanding(work) => {
                write!(f, "the generator has yet to bring Work {work} in line")
            }
            Self::Gated { generation } => write!(
                f,
                "RolloutStarted is not set for generation {generation} yet"
            ),
            Self::Unbound(message) => {
                f.write_str(format!("scheduled, but not bound yet. {message}").trim_end())
            }
            Self::NotReached => f.write_str("the rollout has not come to this cluster yet"),
            Self::BeingDeleted => f.write_str("the binding is being deleted"),
            Self::ClusterLeft => f.write_str("the cluster has left the fleet"),
            Self::ClusterMissing(name) => write!(f, "MemberCluster {name:?} does not exist"),
            Self::NotPicked(why) => why.fmt(f),
        }
    }
}

impl Display for NotPicked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BindingMissing => f.write_str(
                "the scheduler picked it, and its binding is yet to be made or was evicted",
            ),
            Self::PassedOver {
                reason,
                affinity: None,
            } => write!(f, "the scheduler passed it over: {reason}"),
            Self::PassedOver {
                reason,
                affinity: Some(wants),
            } => {
                write!(
                    f,
                    "the scheduler passed it over: {reason} (its affinity {wants})"
                )
            }
            Self::Affinity(wants) => write!(f, "its affinity {wants}"),
            Self::NotNamed => f.write_str("it is not in the policy's clusterNames"),
            Self::EnoughClusters => f.write_str("the policy has as many clusters as it wants"),
            Self::NoReason => {
                f.write_str("it has no binding, and the scheduler has recorded no reason")
            }
        }
    }
}

impl Display for Running {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoBinding => f.write_str("nothing that a binding is known to have placed"),
            Self::NoWork => f.write_str("nothing: there is no Work"),
            Self::Unknown => f.write_str("unknown, since the Works can't be read"),
            Self::Applied(revision) => f.write_str(revision),
            Self::PartlyApplied(revision) => {
                write!(f, "{revision} in part: some of it failed to apply")
            }
            Self::Unconfirmed(revision) => {
                write!(
                    f,
                    "what was there before; the member has not confirmed {revision} yet"
                )
            }
            Self::OnlyCompared(revision) => write!(
                f,
                "what was there before; {revision} is only compared with it"
            ),
            Self::Mixed(revisions) => write!(f, "a mix of {}", revisions.join(" and ")),
        }
    }
}
