//! What to do about the common reasons for which a member can't apply an object.

use workgen_api::Condition;
use workgen_core::{Claim, ObjectId};

use crate::words::command::{object_arguments, on_member};

pub(crate) fn remedy(cluster: &str, id: &ObjectId, failure: &Condition) -> Option<String> {
    let object = object_arguments(id);
    let says = |words: &str| failure.message.contains(words);
    let see_owner = on_member(cluster, &format!("get {object} -o jsonpath='{{.metadata.ownerReferences}}'"));
    let see_owner = format!("See its owner on the member: {see_owner}");
    Some(match (&*failure.reason, Claim::owner_in(&failure.message)) {
        (Claim::REASON, Some(owner)) => format!(
            "The Work {owner} holds it. If that is another placement's, select the object in only one of them, or set \
             allowCoOwnership in both."
        ),
        // An object can still belong to the Work that held it before its member left the fleet. The member names no
        // owner under `allowCoOwnership` or `whenToTakeOver: Never`, so the controller can't move the manifest there.
        (Claim::REASON, None) if says("AppliedWork") => format!(
            "{see_owner}. If it is an AppliedWork of this placement, as after a member has rejoined, remove that \
             ownerReference: the member then takes the object over as it is."
        ),
        (Claim::REASON, None) => {
            "The member has the object already, and it differs or has another owner. Make the two agree, or change \
             whenToTakeOver or allowCoOwnership."
                .into()
        }
        ("NotTakenOver", _) => format!(
            "{see_owner}. The strategy lets the member take nothing over. To adopt the object as it is, even from an \
             AppliedWork that a rejoined member has kept, set whenToTakeOver to IfNoDiff or Always."
        ),
        ("FoundDrifts", _) => {
            "It was changed on the member. Undo that, or set whenToApply to Always to overwrite it.".into()
        }
        _ if says("immutable") || says("updates to statefulset spec") || says("cannot change roleRef") => format!(
            "The field can't change in place. Undo the change on the hub, or delete the object on the member, which \
             then creates it anew and loses what it held: {}",
            on_member(cluster, &format!("delete {object}"))
        ),
        _ if says("no matches for kind") => format!("Place or install the CRD of {} on the member.", id.kind),
        _ if says(&format!("namespaces {:?} not found", id.namespace)) => {
            format!("Place the namespace {} on this cluster too.", id.namespace)
        }
        _ if says("exceeded quota") => "Raise the ResourceQuota on the member, or ask for less.".into(),
        _ if says("denied the request") || says("denied request") => {
            "A webhook or policy on the member refuses it. Change the object, or that rule.".into()
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_common_failure_has_its_own_advice() {
        let job = ObjectId::of(
            &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j", "namespace": "n"}}),
        );
        for (reason, message, advice) in [
            (
                "ManifestApplyFailed",
                "spec.template: field is immutable",
                Some("kubectl --context=CONTEXT-OF-east delete job.batch j -n n"),
            ),
            ("DecodingErred", r#"no matches for kind "Job""#, Some("CRD of Job")),
            ("ManifestApplyFailed", r#"namespaces "n" not found"#, Some("Place the namespace n")),
            ("ManifestApplyFailed", "forbidden: exceeded quota: q", Some("ResourceQuota")),
            ("ManifestApplyFailed", r#"admission webhook "w" denied the request"#, Some("webhook")),
            ("FoundDrifts", "", Some("whenToApply")),
            ("ManifestApplyFailed", "connection refused", None),
        ] {
            let failure = json!({"type": "Applied", "status": "False", "reason": reason, "message": message, "lastTransitionTime": ""});
            let given = remedy("east", &job, &serde_json::from_value(failure).unwrap());
            assert_eq!(given.is_some(), advice.is_some(), "{message}");
            assert!(given.unwrap_or_default().contains(advice.unwrap_or("")), "{message}");
        }
    }
}
