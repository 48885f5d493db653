use workgen_api::{BindingStatus, DecodeError, Reason};

use crate::Key;

/// Something that an operator should hear of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    pub kind: NoticeKind,
    /// The Work that it is about, if any.
    pub work: Option<Key>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NoticeKind {
    WorkMismatch,
    WorkRepaired,
    DuplicateEnvelopeWorks,
    Undecodable,
    MemberClusterNotFound,
    OverriddenFailed,
    SyncWorkFailed,
    BindingWriteRefused,
    SecondWriter,
}

impl Notice {
    pub fn undecodable_binding(key: &Key, cause: &DecodeError) -> Self {
        let message = format!("{} {key} can't be decoded ({cause})", key.binding_kind());
        Self { kind: NoticeKind::Undecodable, work: None, message }
    }

    /// The failure of ours that a status tells of, if any.
    pub(crate) fn of_failure(status: &BindingStatus) -> Option<Self> {
        let last = status.conditions.last()?;
        let kind = match Reason::parse(&last.reason)? {
            Reason::OverriddenFailed => NoticeKind::OverriddenFailed,
            Reason::SyncWorkFailed => NoticeKind::SyncWorkFailed,
            _ => return None,
        };
        Some(Self { kind, work: None, message: last.message.clone() })
    }
}
