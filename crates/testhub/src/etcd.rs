//! A test hub's etcd, through its JSON gateway.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) struct Etcd {
    url: String,
    agent: ureq::Agent,
}

#[derive(Deserialize)]
struct Range {
    kvs: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    key: String,
    mod_revision: String,
}

impl Etcd {
    pub fn at(url: &str) -> Self {
        Self {
            url: url.into(),
            agent: ureq::Agent::config_builder().proxy(None).build().into(),
        }
    }

    /// The key of each of the API server's objects, with the revision of its last change.
    pub fn revisions(&self) -> Result<BTreeMap<String, String>> {
        let mut request = between("/registry/", "/registry0");
        request["keys_only"] = true.into();
        let range: Range = serde_json::from_str(&self.post("range", &request)?)?;
        let decode = |entry: Entry| {
            let key = String::from_utf8(BASE64_STANDARD.decode(entry.key)?)?;
            Ok((key, entry.mod_revision))
        };
        range.kvs.into_iter().map(decode).collect()
    }

    /// Deletes these two keys and all between them.
    pub fn delete(&self, first: &str, last: &str) -> Result<()> {
        self.post("deleterange", &between(first, &format!("{last}\0")))
            .map(drop)
    }

    fn post(&self, method: &str, request: &Value) -> Result<String> {
        let post = self.agent.post(format!("{}/v3/kv/{method}", self.url));
        Ok(post
            .send(request.to_string())?
            .body_mut()
            .read_to_string()?)
    }
}

fn between(start: &str, end: &str) -> Value {
    json!({"key": BASE64_STANDARD.encode(start), "range_end": BASE64_STANDARD.encode(end)})
}
