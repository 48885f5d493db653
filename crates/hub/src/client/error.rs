use std::time::Duration;

use serde::Deserialize;
pub use workgen_core::step::Class;
use workgen_core::{step::Fault, validate::is_name};

/// A failed request. Its text never holds what the server echoed of our request.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("the API server answered {code}{summary}")]
    Answered {
        code: u16,
        class: Class,
        summary: String,
        retry_after: Option<Duration>,
    },
    #[error("{0}")]
    Transport(String),
    #[error("the API server did not answer in time")]
    TimedOut,
    #[error("this process is no longer the leader")]
    NotLeader,
}

impl From<ApiError> for Fault {
    fn from(error: ApiError) -> Self {
        let (class, message) = (error.class(), error.to_string());
        Self {
            class,
            message,
            retry_after: error.retry_after(),
            is_ambiguous: error.is_ambiguous(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    reason: String,
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    field: String,
}

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

impl ApiError {
    pub fn transport(error: &dyn std::error::Error) -> Self {
        let innermost = std::iter::successors(Some(error), |error| error.source())
            .last()
            .unwrap_or(error);
        Self::Transport(innermost.to_string())
    }

    /// From the `Status` of a watch's error event.
    pub fn in_watch(body: &str) -> Self {
        Self::answered(
            serde_json::from_str::<Status>(body).map_or(500, |status| status.code),
            body,
            None,
        )
    }

    pub fn answered(code: u16, body: &str, retry_after: Option<u64>) -> Self {
        let status: Status = serde_json::from_str(body).unwrap_or_default();
        let says = |text| status.message.contains(text);
        let (class, summary) = match code {
            _ if let Some(denier) = status.denier() => {
                (Class::Forbidden, format!("denied by {denier}"))
            }
            409 => (Class::Conflict, "a conflict".into()),
            // A 404 from a load balancer, or for a whole kind, says nothing about the object.
            404 if status.reason == "NotFound"
                && !says("could not find the requested resource") =>
            {
                (Class::NotFound, "not found".into())
            }
            403 => (Class::Forbidden, status.why_forbidden()),
            410 => (Class::Expired, "the resourceVersion has expired".into()),
            _ if says("Too large resource version") => {
                (Class::Expired, "the resourceVersion is unknown".into())
            }
            413 => (Class::Invalid, "the object is too large".into()),
            500 if says("request is too large") || says("larger than max") => {
                (Class::Invalid, "the object is too large for etcd".into())
            }
            400 | 422 => (Class::Invalid, status.fields_at_fault()),
            _ => (
                Class::Passing,
                http::StatusCode::from_u16(code)
                    .ok()
                    .and_then(|c| c.canonical_reason())
                    .unwrap_or("")
                    .into(),
            ),
        };
        let summary = if summary.is_empty() {
            summary
        } else {
            format!(" ({summary})")
        };
        let retry_after =
            retry_after.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER));
        Self::Answered {
            code,
            class,
            summary,
            retry_after,
        }
    }

    pub fn class(&self) -> Class {
        match self {
            Self::Answered { class, .. } => *class,
            _ => Class::Passing,
        }
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Answered { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Answered { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// Whether asking again in a moment may help.
    pub(super) fn is_brief(&self) -> bool {
        matches!(
            self,
            Self::Transport(_)
                | Self::Answered {
                    code: 429 | 500..,
                    class: Class::Passing,
                    ..
                }
        )
    }

    /// Whether a write may have been stored all the same.
    pub fn is_ambiguous(&self) -> bool {
        self.class() == Class::Passing && self.code().is_none_or(|code| code >= 500)
    }
}

impl Status {
    /// The admission policy or webhook that denied the request. Its own words may quote anything, so they are left out.
    fn denier(&self) -> Option<String> {
        let policy = || {
            let (_, rest) = self
                .message
                .split_once(" is forbidden: ValidatingAdmissionPolicy '")?;
            Some(("the ValidatingAdmissionPolicy", rest.split_once('\'')?.0))
        };
        let webhook = || {
            let (name, _) = self
                .message
                .strip_prefix("admission webhook \"")?
                .split_once("\" denied the request")?;
            Some(("the admission webhook", name))
        };
        policy()
            .or_else(webhook)
            .filter(|(_, name)| is_name(name))
            .map(|(what, name)| format!("{what} {name}"))
    }

    fn why_forbidden(&self) -> String {
        if self
            .details
            .causes
            .iter()
            .any(|cause| cause.reason == "NamespaceTerminating")
        {
            return "the namespace is terminating".into();
        }
        // The authorizer never sees the body, so its text is safe. An admission webhook's may quote anything.
        match self.message.split_once(" is forbidden: User ") {
            Some((object, denial)) if !object.contains("denied") && denial.contains(" cannot ") => {
                format!("User {denial}")
            }
            _ if self.message.contains("exceeded quota") => "a ResourceQuota is used up".into(),
            _ => "forbidden, by an admission rule or for want of a permission".into(),
        }
    }

    fn fields_at_fault(&self) -> String {
        let causes = self
            .details
            .causes
            .iter()
            .filter(|cause| !cause.field.is_empty());
        let mut faults: Vec<_> = causes
            .map(|cause| format!("{}: {}", path_prefix(&cause.field), cause.reason))
            .collect();
        faults.sort();
        faults.dedup();
        faults.truncate(5);
        if !faults.is_empty() {
            return faults.join(", ");
        }
        // A 400 has no causes, only a text that starts with the path and goes on to quote the value.
        let path = self
            .message
            .split_once(" cannot be handled as a Work: ")
            .map(|(_, rest)| path_prefix(rest));
        let field = self
            .message
            .rsplit_once("into Go struct field ObjectMeta")
            .map(|(_, rest)| path_prefix(rest));
        match (path, field) {
            (Some(path), Some(field)) => format!("{path}{field}: a value of the wrong type"),
            (Some(path), None) => format!("{path}: an invalid value"),
            _ => "the object is invalid".into(),
        }
    }
}

fn path_prefix(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !".[]_-".contains(c))
        .next()
        .unwrap_or("")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn answered(code: u16, status: serde_json::Value) -> ApiError {
        ApiError::answered(code, &status.to_string(), None)
    }

    #[test]
    fn only_kubernetes_own_not_found_proves_absence() {
        assert_eq!(
            answered(
                404,
                json!({"reason": "NotFound", "message": "works \"a\" not found"})
            )
            .class(),
            Class::NotFound
        );
        assert_eq!(
            ApiError::answered(404, "<html>", None).class(),
            Class::Passing
        );
        let whole_kind = json!({"reason": "NotFound", "message": "the server could not find the requested resource"});
        assert_eq!(answered(404, whole_kind).class(), Class::Passing);
    }

    #[test]
    fn too_large_is_no_passing_fault() {
        assert_eq!(
            answered(500, json!({"message": "etcdserver: request is too large"})).class(),
            Class::Invalid
        );
        assert!(answered(500, json!({"message": "etcdserver: leader changed"})).is_ambiguous());
        assert!(!answered(429, json!({})).is_ambiguous());
    }

    #[test]
    fn a_webhooks_denial_is_named_and_retried_whatever_its_code() {
        for code in [400, 403, 422] {
            let error = answered(
                code,
                json!({"message": "admission webhook \"a.example.com\" denied the request: hunter2"}),
            );
            assert_eq!(error.class(), Class::Forbidden);
            assert!(
                error
                    .to_string()
                    .ends_with("(denied by the admission webhook a.example.com)"),
                "{error}"
            );
        }
    }

    #[test]
    fn no_answer_is_quoted() {
        for code in [400, 403, 404, 409, 413, 422, 500] {
            let cause =
                json!({"reason": "FieldValueInvalid", "field": "spec.a", "message": "hunter2"});
            let status = json!({"message": "webhook denied the request: hunter2", "details": {"causes": [cause]}});
            assert!(
                !answered(code, status).to_string().contains("hunter2"),
                "{code}"
            );
        }
    }
}
