//! What the step asks of the controller, and what it hears back.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use workgen_api::BindingStatus;

use crate::{
    Cluster, Key, Rendering, Work, Write,
    hand_over::{HandOverWrite, Step},
    plan::Removal,
};

#[derive(Clone, Debug)]
#[expect(
    clippy::large_enum_variant,
    reason = "a pass holds few, and most are the large kind"
)]
pub enum Action {
    ReadBinding,
    ReadWork(Key),
    /// Lists the binding's Works live.
    ListWorks,
    /// Reads the binding and lists its Works live.
    CatchUp,
    /// Reads the binding live, and fails with a conflict unless it is still what a deletion was decided on.
    ConfirmBinding,
    Render(Arc<Cluster>),
    /// Makes sure that the snapshots are at least as new as the binding's spec, and perhaps the cluster's labels and the
    /// hub's envelope override mode too.
    VerifyInputs {
        labels: bool,
        hub_mode: bool,
    },
    /// Adds our finalizer, and leaves this note of a placement that abandons its objects, or none.
    AddFinalizer {
        abandon_note: Option<String>,
    },
    /// The same write, for a binding that has the finalizer.
    NoteAbandon(Option<String>),
    /// Makes sure that the view knows the binding's placement as it is now.
    VerifyPlacement,
    RemoveFinalizer,
    WriteWork(Write),
    HandOver(HandOverWrite),
    DeleteWork {
        key: Key,
        uid: Box<str>,
        version: Option<Box<str>>,
    },
    WriteStatus(BindingStatus),
    /// The pass is over. Unless a change comes first, the next one is due at `again`.
    Done {
        outcome: PassOutcome,
        again: Option<Instant>,
    },
}

impl From<Removal> for Action {
    fn from(removal: Removal) -> Self {
        match removal {
            Removal::Delete(work) => Self::delete(&work),
            Removal::Leave(_, record) => Self::HandOver(record),
        }
    }
}

impl From<&Step> for Action {
    fn from(step: &Step) -> Self {
        match step {
            Step::Delete(work) => Self::delete(work),
            Step::Write(write) => Self::HandOver(write.clone()),
        }
    }
}

impl Action {
    pub(super) fn delete(work: &Work) -> Self {
        Self::DeleteWork {
            key: work.key.clone(),
            uid: work.uid.clone(),
            version: Some(work.resource_version.clone()),
        }
    }
}

/// What an action has done. What it read or wrote is in the next view.
#[derive(Debug)]
pub enum Reply<'a> {
    BindingRead,
    WorkRead(&'a Key),
    WorksListed,
    CaughtUp,
    BindingConfirmed,
    Rendered(Rendering),
    /// The view was out of date, so nothing was done.
    Outdated,
    InputsVerified,
    FinalizerAdded {
        binding_uid: &'a str,
    },
    AbandonNoted,
    PlacementVerified,
    FinalizerRemoved,
    WorkWritten {
        write: &'a Write,
        uid: Box<str>,
        raised_generation: bool,
    },
    HandedOver(&'a HandOverWrite),
    WorkDeleted(&'a Key),
    StatusWritten(&'a BindingStatus),
}

/// The result of an action that failed.
#[derive(Clone, Debug)]
pub struct Fault {
    pub class: Class,
    /// It never quotes what we sent.
    pub message: String,
    pub retry_after: Option<Duration>,
    /// Whether a write may have been stored all the same.
    pub is_ambiguous: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Conflict,
    NotFound,
    Forbidden,
    /// The same request would be refused again.
    Invalid,
    /// The resourceVersion to watch or list from is not one that the server has.
    Expired,
    Passing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassOutcome {
    InLine,
    /// For a terminating Work, or for a Work write to be tried again.
    Waiting,
    /// The binding's status says why.
    Failed,
    /// Not served: gated, unbound, gone, without its cluster, or with something that can't be decoded.
    Skipped,
    Deleted,
    /// A request failed, and the pass will be repeated.
    Error,
}

impl PassOutcome {
    pub const ALL: [Self; 6] = [
        Self::InLine,
        Self::Waiting,
        Self::Failed,
        Self::Skipped,
        Self::Deleted,
        Self::Error,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::InLine => "in_line",
            Self::Waiting => "waiting",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Deleted => "deleted",
            Self::Error => "error",
        }
    }
}
