use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http_body_util::BodyExt;
use kube::{client::Body, config::Kubeconfig};
use serde_json::Value;
use workgen_api::{Kind, VERSION};

use crate::runtime;

/// An empty namespace means cluster scope, or all namespaces.
pub fn collection_path(kind: Kind, namespace: &str) -> String {
    let scope = if namespace.is_empty() {
        String::new()
    } else {
        format!("/namespaces/{namespace}")
    };
    format!("/apis/{}/{VERSION}{scope}/{}", kind.group(), kind.plural())
}

pub fn object_path(kind: Kind, namespace: &str, name: &str) -> String {
    format!("{}/{name}", collection_path(kind, namespace))
}

fn collection_of(object: &Value) -> String {
    let text = |pointer| {
        object
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or("")
    };
    let (api_version, namespace) = (text("/apiVersion"), text("/metadata/namespace"));
    let root = if api_version.contains('/') {
        "apis"
    } else {
        "api"
    };
    let scope = if namespace.is_empty() {
        String::new()
    } else {
        format!("/namespaces/{namespace}")
    };
    let kind = text("/kind").to_lowercase();
    let plural = kind
        .strip_suffix('y')
        .map_or_else(|| format!("{kind}s"), |stem| format!("{stem}ies"));
    format!("/{root}/{api_version}{scope}/{plural}")
}

pub fn path_of(object: &Value) -> String {
    format!(
        "{}/{}",
        collection_of(object),
        object["metadata"]["name"].as_str().unwrap_or("")
    )
}

pub struct Reply {
    pub code: u16,
    pub body: Bytes,
    pub retry_after: Option<Duration>,
}

impl Reply {
    pub fn success(self) -> Result<Bytes> {
        ensure!(
            self.code < 300,
            "{}: {:.600}",
            self.code,
            String::from_utf8_lossy(&self.body)
        );
        Ok(self.body)
    }

    pub fn json(self) -> Result<Value> {
        Ok(serde_json::from_slice(&self.success()?)?)
    }
}

/// Talks to a hub in plain JSON, sharing no code with the product's client.
#[derive(Clone)]
pub struct Client(pub(crate) kube::Client);

impl Client {
    pub fn new(kubeconfig: &Path) -> Result<Self> {
        runtime().block_on(async {
            let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
            let mut config =
                kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
            (config.default_retry, config.read_timeout, config.proxy_url) = (false, None, None);
            config.disable_compression = true;
            Ok(Self(config.try_into()?))
        })
    }

    /// A PATCH is a JSON patch if its body is an array, and else a merge patch.
    pub async fn open(
        &self,
        method: &str,
        path: &str,
        accept: &str,
        body: Vec<u8>,
    ) -> Result<http::Response<Body>> {
        let content_type = match (method, body.first()) {
            ("PATCH", Some(b'[')) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("accept", accept);
        Ok(self
            .0
            .send(
                request
                    .header("content-type", content_type)
                    .body(body.into())?,
            )
            .await?)
    }

    pub async fn send(&self, method: &str, path: &str, body: Vec<u8>) -> Result<Reply> {
        let response = self
            .open(method, path, "application/json, */*", body)
            .await?;
        let seconds = response
            .headers()
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after = seconds.map(Duration::from_secs);
        Ok(Reply {
            code: response.status().as_u16(),
            retry_after,
            body: response.into_body().collect().await?.to_bytes(),
        })
    }

    /// Hands each event of one watch to `each`, until the server ends it.
    pub async fn watch(
        &self,
        collection: &str,
        from: &str,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let joint = if collection.contains('?') { '&' } else { '?' };
        let path = format!(
            "{collection}{joint}watch=true&allowWatchBookmarks=true&resourceVersion={from}"
        );
        let response = self
            .open("GET", &path, "application/json", Vec::new())
            .await?;
        ensure!(
            response.status().is_success(),
            "watch {collection}: {}",
            response.status()
        );
        let (mut body, mut pending) = (response.into_body(), Vec::new());
        while let Some(frame) = body.frame().await {
            for piece in frame?
                .into_data()
                .unwrap_or_default()
                .split_inclusive(|byte| *byte == b'\n')
            {
                pending.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    each(&pending)?;
                    pending.clear();
                }
            }
        }
        Ok(())
    }

    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply> {
        runtime().block_on(self.send(
            method,
            path,
            body.map(|body| body.to_string().into()).unwrap_or_default(),
        ))
    }

    fn json(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value> {
        self.request(method, path, body)
            .and_then(Reply::json)
            .with_context(|| format!("{method} {path}"))
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.json("GET", path, None)
    }

    pub fn find(&self, path: &str) -> Result<Option<Value>> {
        let reply = self.request("GET", path, None)?;
        if reply.code == 404 {
            Ok(None)
        } else {
            reply.json().map(Some)
        }
    }

    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.get(path)?["items"].take())?)
    }

    pub fn create(&self, object: &Value) -> Result<Value> {
        self.json("POST", &collection_of(object), Some(object))
    }

    /// Creates the object unless one of its name is there.
    pub fn ensure(&self, object: &Value) -> Result<()> {
        let reply = self.request("POST", &collection_of(object), Some(object))?;
        if reply.code == 409 {
            Ok(())
        } else {
            reply.success().map(drop)
        }
    }

    pub fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.json("PATCH", path, Some(patch))
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        self.json("DELETE", path, None).map(drop)
    }

    /// Reads, changes and writes an object, or its `/status`, until that meets no conflict.
    pub fn update(&self, path: &str, mut change: impl FnMut(&mut Value)) -> Result<Value> {
        for _ in 0..100 {
            let mut object = self.get(path)?;
            change(&mut object);
            let reply = self.request("PUT", path, Some(&object))?;
            if reply.code != 409 {
                return reply.json().with_context(|| format!("PUT {path}"));
            }
        }
        bail!("{path} keeps changing")
    }

    /// Creates an object as a hub once stored it: at its generation, and with its status.
    pub fn restore(&self, recorded: &Value) -> Result<Value> {
        let kind = Kind::of(
            recorded["apiVersion"].as_str().unwrap_or(""),
            recorded["kind"].as_str().unwrap_or(""),
        );
        let kind = kind
            .filter(|kind| kind.is_generators())
            .context("not one of our kinds")?;
        let mut object = recorded.clone();
        object["apiVersion"] = kind.api_version().into();
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|name, _| {
                !["uid", "resourceVersion", "creationTimestamp"].contains(&name.as_str())
            });
        }
        // Only a change of spec raises a generation, so it starts with others.
        let generation = recorded["metadata"]["generation"]
            .as_i64()
            .filter(|_| kind.is_binding() || kind == Kind::Work);
        let spec_at = |step: i64| {
            let mut spec = recorded["spec"].clone();
            if step < generation.unwrap_or(1) && kind == Kind::Work {
                spec["workload"] = serde_json::json!({"manifests": [{"apiVersion": "v1", "kind": "Step", "step": step}]});
            } else if step < generation.unwrap_or(1) {
                spec["schedulingPolicySnapshotName"] = format!("step-{step}").into();
            }
            spec
        };
        object["spec"] = spec_at(1);
        let (mut stored, path) = (self.create(&object)?, path_of(&object));
        for step in 2..=generation.unwrap_or(1) {
            stored = self.update(&path, |object| object["spec"] = spec_at(step))?;
        }
        if let Some(status) = recorded
            .get("status")
            .filter(|_| kind.is_binding() || kind == Kind::Work)
        {
            stored = self.update(&format!("{path}/status"), |object| {
                object["status"] = status.clone()
            })?;
        }
        Ok(stored)
    }
}
