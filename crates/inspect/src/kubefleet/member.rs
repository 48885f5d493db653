//! Why a member can't apply an object. Its reasons are few, so this is the one place that searches a message.

use workgen_api::Condition;
use workgen_core::{Claim, ObjectId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemberFault {
    /// This Work holds the object.
    HeldByWork(String),
    /// Some Work holds it. The member names none under `allowCoOwnership` or `whenToTakeOver: Never`.
    HeldByUnnamedWork,
    /// It was there before, and differs or has an owner from outside the fleet.
    NotAdoptable,
    TakeOverForbidden,
    Drifted,
    ListedTwice,
    Immutable,
    LacksKind,
    LacksNamespace,
    ExceedsQuota,
    Denied,
    NotAvailable,
}

impl MemberFault {
    pub fn of(object: &ObjectId, failure: &Condition) -> Option<Self> {
        let says = |words: &str| failure.message.contains(words);
        Some(match failure.reason.as_str() {
            Claim::REASON => match Claim::owner_in(&failure.message) {
                Some(owner) => Self::HeldByWork(owner.into()),
                None if says("AppliedWork") => Self::HeldByUnnamedWork,
                None => Self::NotAdoptable,
            },
            "NotTakenOver" => Self::TakeOverForbidden,
            "FoundDrifts" => Self::Drifted,
            "Duplicated" => Self::ListedTwice,
            _ if failure.type_ == "Available" => Self::NotAvailable,
            _ if says("immutable")
                || says("updates to statefulset spec")
                || says("cannot change roleRef") =>
            {
                Self::Immutable
            }
            _ if says("no matches for kind") => Self::LacksKind,
            _ if says(&format!("namespaces {:?} not found", object.namespace)) => {
                Self::LacksNamespace
            }
            _ if says("exceeded quota") => Self::ExceedsQuota,
            _ if says("denied the request") || says("denied request") => Self::Denied,
            _ => return None,
        })
    }

    /// Whether it stays however often the member tries. A kind or a namespace may be on its way in another Work.
    pub fn is_lasting(&self) -> bool {
        !matches!(
            self,
            Self::LacksKind
                | Self::LacksNamespace
                | Self::ExceedsQuota
                | Self::Denied
                | Self::NotAvailable
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{MemberFault::*, *};

    #[test]
    fn each_common_failure_is_told_apart() {
        let object = ObjectId {
            namespace: "n".into(),
            ..ObjectId::default()
        };
        for (reason, message, expected) in [
            (
                "FailedToTakeOver",
                "[{Kind:AppliedWork Name:a-work UID:1}]",
                Some(HeldByWork("a-work".into())),
            ),
            (
                "FailedToTakeOver",
                "configuration differences",
                Some(NotAdoptable),
            ),
            (
                "ManifestApplyFailed",
                "spec.template: field is immutable",
                Some(Immutable),
            ),
            (
                "DecodingErred",
                r#"no matches for kind "Job""#,
                Some(LacksKind),
            ),
            (
                "ManifestApplyFailed",
                r#"namespaces "n" not found"#,
                Some(LacksNamespace),
            ),
            (
                "ManifestApplyFailed",
                "forbidden: exceeded quota: q",
                Some(ExceedsQuota),
            ),
            (
                "ManifestApplyFailed",
                r#"admission webhook "w" denied the request"#,
                Some(Denied),
            ),
            ("FoundDrifts", "", Some(Drifted)),
            ("ManifestApplyFailed", "connection refused", None),
        ] {
            let failure = json!({
                "type": "Applied", "status": "False", "reason": reason, "message": message, "lastTransitionTime": "",
            });
            assert_eq!(
                MemberFault::of(&object, &serde_json::from_value(failure).unwrap()),
                expected,
                "{message}"
            );
        }
    }
}
