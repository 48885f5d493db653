//! Decides one admission review.
//!
//! The chart's `matchConditions` pick the hub agent's writes. All else that they check is checked here again, since a
//! rollout controller that was put to sleep would stop the whole fleet.

use kube::core::{
    Object, Status,
    admission::{AdmissionRequest, AdmissionResponse, AdmissionReview, Operation},
    object::NotUsed,
    response::StatusDetails,
};
use serde::Deserialize;
use workgen_api::{ConditionType, Kind};

use crate::run::metrics::PauseAnswer;

/// How long a worker sleeps. It then costs the hub a request or two, and sleeps again.
const RETRY_AFTER_SECONDS: u32 = 600;

const MESSAGE: &str = "This answer is expected: fleet-workgen has taken over from KubeFleet's work generator, and \
                       pauses it. After fleet-workgen is removed, restart the hub agent. If this user is another that \
                       must write, add it to the chart's fence.exempt";

/// A binding, less its spec and the lists in its status.
type Binding = Object<NotUsed, BindingStatus>;

#[derive(Clone, Default, Deserialize)]
struct BindingStatus {
    #[serde(default)]
    conditions: Vec<Condition>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    #[serde(rename = "type")]
    type_: String,
    status: String,
    reason: String,
    message: String,
    observed_generation: i64,
    last_transition_time: String,
}

/// The review to send back, or `None` if the body is no review.
pub fn answer(body: &[u8]) -> Option<(PauseAnswer, String)> {
    let request: AdmissionRequest<Binding> =
        serde_json::from_slice::<AdmissionReview<Binding>>(body)
            .ok()?
            .try_into()
            .ok()?;
    let mut response = AdmissionResponse::from(&request);
    let answer = if is_generators_status(&request) {
        PauseAnswer::Paused
    } else {
        PauseAnswer::Allowed
    };
    if answer == PauseAnswer::Paused {
        response.allowed = false;
        response.result = Status::failure(MESSAGE, "TooManyRequests")
            .with_code(429)
            .with_details(StatusDetails {
                name: request.name,
                group: request.resource.group,
                kind: request.resource.resource,
                uid: String::new(),
                causes: Vec::new(),
                retry_after_seconds: RETRY_AFTER_SECONDS,
            });
    }
    Some((answer, serde_json::to_string(&response.into_review()).ok()?))
}

fn is_generators_status(request: &AdmissionRequest<Binding>) -> bool {
    let (Some(new), Some(old)) = (&request.object, &request.old_object) else {
        return false;
    };
    let is_binding = |kind: &Kind| {
        kind.is_binding()
            && kind.group() == request.resource.group
            && kind.plural() == request.resource.resource
    };
    // A worker that wakes sends its request again, perhaps after the fence has gone. Only a status is safe to repeat so
    // late, because it carries a resourceVersion.
    let is_status_write = request.operation == Operation::Update
        && request.sub_resource.as_deref() == Some("status")
        && Kind::GENERATORS.iter().any(is_binding);
    // Mutating admission comes before the check for conflicts, so a stale write may seem to change any condition.
    let is_current = new.metadata.resource_version == old.metadata.resource_version;
    is_status_write && is_current && !generators_conditions(new).eq(generators_conditions(old))
}

fn generators_conditions(binding: &Binding) -> impl Iterator<Item = &Condition> {
    let conditions = binding.status.iter().flat_map(|status| &status.conditions);
    conditions.filter(|condition| condition.type_ != ConditionType::RolloutStarted.as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A write of a status that changes the message of Applied.
    fn review() -> Value {
        let binding = |message| {
            json!({
                "apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ResourceBinding",
                "metadata": {"name": "b", "resourceVersion": "7"}, "spec": {"state": "Bound"},
                "status": {"conditions": [{"type": "RolloutStarted"}, {"type": "Applied", "message": message}]},
            })
        };
        let group = "placement.kubernetes-fleet.io";
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": "u", "operation": "UPDATE", "subResource": "status", "userInfo": {},
            "kind": {"group": group, "version": "v1beta1", "kind": "ResourceBinding"},
            "resource": {"group": group, "version": "v1beta1", "resource": "resourcebindings"},
            "object": binding("theirs"), "oldObject": binding("ours"),
        }})
    }

    fn response_to(review: &Value) -> Value {
        let (_, text) = answer(review.to_string().as_bytes()).unwrap();
        serde_json::from_str::<Value>(&text).unwrap()["response"].take()
    }

    #[test]
    fn the_generators_status_is_told_to_wait() {
        let response = response_to(&review());
        assert_eq!(
            (&response["uid"], &response["allowed"]),
            (&json!("u"), &json!(false))
        );
        assert_eq!(response["status"]["code"], 429);
        assert_eq!(response["status"]["details"]["retryAfterSeconds"], 600);
    }

    #[test]
    fn every_other_write_passes_unchanged() {
        let rollouts = json!([{"type": "RolloutStarted", "status": "True"}, {"type": "Applied", "message": "ours"}]);
        for (pointer, value) in [
            ("/request/object/metadata/resourceVersion", json!("6")),
            ("/request/object/status/conditions", rollouts),
            ("/request/subResource", json!("")),
            ("/request/operation", json!("CREATE")),
            ("/request/resource/resource", json!("works")),
            ("/request/oldObject", Value::Null),
        ] {
            let mut review = review();
            *review.pointer_mut(pointer).unwrap() = value;
            let response = response_to(&review);
            assert_eq!(
                (&response["allowed"], &response["patch"]),
                (&json!(true), &Value::Null),
                "{pointer}"
            );
        }
    }

    #[test]
    fn what_is_no_review_gets_no_answer() {
        for body in [
            "",
            "{",
            "[]",
            r#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}"#,
        ] {
            assert!(answer(body.as_bytes()).is_none(), "{body}");
        }
    }
}
