//! The API server's own record of the generator's requests.

use std::{
    fs::File,
    io::{Seek, SeekFrom, read_to_string},
    path::Path,
};

use anyhow::Result;
use serde::Deserialize;

pub(crate) const POLICY: &str = r#"{
  "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived", "ResponseStarted"],
  "rules": [{"level": "None", "users": ["admin", "system:apiserver"]}, {"level": "Metadata"}]
}"#;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    pub verb: String,
    pub user_agent: String,
    #[serde(rename = "requestURI")]
    pub uri: String,
    pub object_ref: ObjectRef,
    response_status: ResponseStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ObjectRef {
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct ResponseStatus {
    code: u16,
}

impl Request {
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str())
    }

    pub fn is_on_binding_or_work(&self) -> bool {
        self.object_ref.resource.ends_with("resourcebindings")
            || self.object_ref.resource == "works"
    }

    /// Such as `create work`, `update status`, or `update binding 409`.
    pub fn brief(&self) -> String {
        let what = match (
            self.object_ref.resource.as_str(),
            self.object_ref.subresource.as_str(),
        ) {
            (_, "status") => "status",
            ("works", _) => "work",
            (resource, _) if resource.ends_with("resourcebindings") => "binding",
            (resource, _) if resource.ends_with("snapshots") => "snapshot",
            (resource, _) => resource,
        };
        let code = self.response_status.code;
        if code < 300 {
            format!("{} {what}", self.verb)
        } else {
            format!("{} {what} {code}", self.verb)
        }
    }
}

/// The requests from the byte `start` on whose line holds `text`.
pub(crate) fn read(log: &Path, start: u64, text: &str) -> Result<Vec<Request>> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(start))?;
    let log = read_to_string(file)?;
    let whole_lines = log
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n') && line.contains(text));
    Ok(whole_lines
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?)
}
