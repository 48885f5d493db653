use sha2::{Digest, Sha256};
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
    EnvelopeModeContradicted,
    ObjectsEvicted,
    HandOverStarted,
    HandOverFinished,
    HandOverStopped,
    ClusterHeld,
}

impl NoticeKind {
    pub fn is_warning(self) -> bool {
        !matches!(
            self,
            Self::WorkRepaired | Self::HandOverStarted | Self::HandOverFinished | Self::ClusterHeld
        )
    }
}

impl Notice {
    pub fn undecodable_binding(key: &Key, cause: &DecodeError) -> Self {
        let message = format!("{} {key} can't be decoded ({cause})", key.binding_kind());
        Self {
            kind: NoticeKind::Undecodable,
            work: None,
            message,
        }
    }

    /// Ends its Event's name. It is the same in every process and release, so the server refuses a repeat.
    pub fn event_suffix(&self, binding_uid: &str, generation: i64) -> String {
        let work = self.work.as_ref().map(Key::to_string).unwrap_or_default();
        let text = format!(
            "{binding_uid}/{generation}/{:?}/{work}/{}",
            self.kind, self.message
        );
        hex::encode(&Sha256::digest(text)[..8])
    }

    /// The failure of ours that a status tells of, if any.
    pub(crate) fn of_failure(status: &BindingStatus) -> Option<Self> {
        let last = status.conditions.last()?;
        let kind = match Reason::parse(&last.reason)? {
            Reason::OverriddenFailed => NoticeKind::OverriddenFailed,
            Reason::SyncWorkFailed => NoticeKind::SyncWorkFailed,
            _ => return None,
        };
        Some(Self {
            kind,
            work: None,
            message: last.message.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_events_name_does_not_depend_on_the_build() {
        let notice = Notice {
            kind: NoticeKind::WorkMismatch,
            work: Some(Key::new("n", "w")),
            message: "m".into(),
        };
        assert_eq!(notice.event_suffix("u", 3), "b7592cd1f387d419");
    }
}
