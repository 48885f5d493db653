//! Asks the hub what it would make of a write, and stores nothing.

use serde_json::Value;
use workgen_core::json::text_at;
use workgen_hub::ApiError;
use workgen_hub::client::Class;
use workgen_inspect::preview::hub::apply::Request;

use crate::{Reader, ServedKind};

#[derive(Clone, Copy)]
pub enum Attempt<'a> {
    Create(&'a Value),
    Update { name: &'a str, request: &'a Request },
}

pub enum DryRun {
    Stored(Value),
    /// `message` is the hub's own, and may quote the object. `summary` never does.
    Refused {
        message: String,
        summary: String,
    },
    LacksNamespace,
    /// The answer is about this user or this moment, and says nothing of the object.
    Unanswered(&'static str),
}

impl Reader {
    pub async fn dry_run(
        &self,
        kind: &ServedKind,
        namespace: &str,
        attempt: Attempt<'_>,
        refuses_unknown_fields: bool,
    ) -> Result<DryRun, ApiError> {
        let request = match attempt {
            Attempt::Create(object) => kind.collection(namespace).dry_run_create(object),
            Attempt::Update {
                name,
                request: Request::MergePatch(patch),
            } => kind.collection(namespace).dry_run_patch(name, patch),
            Attempt::Update {
                name,
                request:
                    Request::Apply {
                        manager,
                        force,
                        object,
                    },
            } => kind
                .collection(namespace)
                .dry_run_apply(name, object, manager, *force),
        };
        let (error, text) = self
            .api
            .ask(if refuses_unknown_fields {
                request.checking_fields()
            } else {
                request
            })
            .await?;
        let reply = serde_json::from_str::<Value>(&text);
        match error {
            None => Ok(DryRun::Stored(
                reply.map_err(|error| ApiError::transport(&error))?,
            )),
            Some(error) => classify(error, &reply.unwrap_or_default()),
        }
    }
}

fn classify(error: ApiError, status: &Value) -> Result<DryRun, ApiError> {
    let message = text_at(status, "/message");
    let is_denied_by_webhook =
        message.starts_with("admission webhook") && message.contains("denied the request");
    let is_about_the_user = [
        " is forbidden: User ",
        "attempting to grant RBAC permissions",
    ]
    .iter()
    .any(|text| message.contains(text));
    let is_guard_rail = message.starts_with("admission webhook \"fleet.")
        && message.contains(".guardrail.validating\"");
    let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
    let is_field_conflict = causes.any(|cause| cause["reason"] == "FieldManagerConflict");
    // A server-side apply answers 500 to a field that the schema lacks, or one of the wrong type.
    let is_untyped = message.starts_with("failed to create typed patch object");
    Ok(match (error.code(), error.class()) {
        _ if is_guard_rail => {
            DryRun::Unanswered("KubeFleet's guard rail does not let you write them")
        }
        // Such a message has only the managers' names and the fields' paths.
        _ if is_field_conflict => DryRun::Refused {
            message: message.into(),
            summary: message.into(),
        },
        _ if is_untyped => DryRun::Refused {
            message: message.into(),
            summary: "it doesn't fit its schema".into(),
        },
        _ if is_denied_by_webhook => DryRun::Refused {
            message: message.into(),
            summary: error.to_string(),
        },
        (Some(403), _) if is_about_the_user => DryRun::Unanswered("you may not write them"),
        (Some(400), _) if message.contains("does not support dry run") => {
            DryRun::Unanswered("a webhook takes no dry run")
        }
        (Some(500), _) if message.contains("failed calling webhook") => {
            DryRun::Unanswered("a webhook does not answer")
        }
        (_, Class::NotFound) if status["details"]["kind"] == "namespaces" => DryRun::LacksNamespace,
        (_, Class::Invalid | Class::Forbidden | Class::NotFound) | (Some(405), _) => {
            DryRun::Refused {
                message: message.into(),
                summary: error.to_string(),
            }
        }
        (_, Class::Conflict) => DryRun::Unanswered("they have just changed on the hub"),
        _ => return Err(error),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_answer_about_the_object_is_a_refusal() {
        for (code, message, expected) in [
            (
                403,
                r#"configmaps is forbidden: User "a" cannot create resource"#,
                "unanswered",
            ),
            (
                403,
                r#"roles "r" is forbidden: user "a" is attempting to grant RBAC permissions not currently held"#,
                "unanswered",
            ),
            (
                400,
                r#"admission webhook "a.io" does not support dry run"#,
                "unanswered",
            ),
            (
                500,
                r#"Internal error occurred: failed calling webhook "a.io""#,
                "unanswered",
            ),
            (
                403,
                r#"admission webhook "a.io" denied the request: x is forbidden: User error"#,
                "refused",
            ),
            (
                403,
                r#"admission webhook "fleet.namespace.guardrail.validating" denied the request"#,
                "unanswered",
            ),
            (
                500,
                "failed to create typed patch object (a/b; /v1, Kind=ConfigMap): .dta: not declared",
                "refused",
            ),
            (403, "exceeded quota", "refused"),
            (422, "field is immutable", "refused"),
            (401, "Unauthorized", "error"),
            (503, "", "error"),
        ] {
            let status = json!({"message": message});
            let outcome =
                match classify(ApiError::answered(code, &status.to_string(), None), &status) {
                    Ok(DryRun::Refused { .. }) => "refused",
                    Ok(_) => "unanswered",
                    Err(_) => "error",
                };
            assert_eq!(outcome, expected, "{message}");
        }
    }
}
