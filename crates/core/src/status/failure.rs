use workgen_api::Reason;

/// Why a binding's Works can't be brought in line. The message never holds a patch value or a manifest's content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// A snapshot isn't there, which is no fault if the Works were written before it was pruned.
    Missing,
    /// A part isn't there. The same holds, and it may also be on its way.
    Incomplete,
    /// The revision can't be rendered, and one of its Works has gone.
    Lost,
    /// A snapshot's labels or annotations are wrong.
    Malformed,
    /// A snapshot can't be read, so nothing is known. This is never published.
    Undecodable,
    Override,
    Envelope,
    /// A check before the first write failed.
    Check,
    /// The API server would not take a write.
    Refused,
}

impl FailureKind {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure {
            kind: self,
            message: message.into(),
        }
    }

    pub fn is_absence(self) -> bool {
        matches!(self, Self::Missing | Self::Incomplete)
    }

    pub fn reason(self) -> Reason {
        match self {
            Self::Missing
            | Self::Incomplete
            | Self::Lost
            | Self::Malformed
            | Self::Undecodable
            | Self::Override => Reason::OverriddenFailed,
            Self::Envelope | Self::Check | Self::Refused => Reason::SyncWorkFailed,
        }
    }
}

/// Where a binding's Works stand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    InLine,
    Waiting(String),
    Failed(Failure),
}
