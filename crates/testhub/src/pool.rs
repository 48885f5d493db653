//! Hubs that serve one test after another. To start an API server takes more CPU than most tests do.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use serde_json::json;
use workgen_api::Kind;

use crate::{Hub, HubOptions, collection_path, etcd::Etcd, objects, path_of, wait_until};

/// The API server keeps these up by itself, whatever a test does.
const SERVERS_OWN: [&str; 3] = [
    "/registry/apiregistration.k8s.io/",
    "/registry/leases/kube-system/apiserver-",
    "/registry/ranges/",
];
const CRDS: &str = "/registry/apiextensions.k8s.io/";
const POLICIES: &str = "/registry/validatingadmissionpolic";

pub struct HubPool {
    options: HubOptions,
    hubs: Mutex<Vec<PooledHub>>,
}

struct PooledHub {
    /// It is free while only the pool holds it.
    hub: Arc<Hub>,
    /// Each key that etcd had at the start, with the revision of its last change.
    pristine: BTreeMap<String, String>,
}

impl HubPool {
    pub fn new(options: HubOptions) -> Self {
        Self {
            options,
            hubs: Mutex::default(),
        }
    }

    /// A hub that holds what a new one does, with an empty audit log. It is the caller's alone until it is dropped.
    pub fn lend(&self) -> Result<Arc<Hub>> {
        let pooled = match self.take_wiped()? {
            Some(pooled) => pooled,
            None => PooledHub::start(&self.options)?,
        };
        let hub = pooled.hub.clone();
        self.hubs.lock().push(pooled);
        Ok(hub)
    }

    /// A free hub that can't be wiped is dropped, which ends its servers.
    fn take_wiped(&self) -> Result<Option<PooledHub>> {
        while let Some(pooled) = self.take_free() {
            if pooled.wipe()? {
                return Ok(Some(pooled));
            }
        }
        Ok(None)
    }

    fn take_free(&self) -> Option<PooledHub> {
        let mut hubs = self.hubs.lock();
        let is_free = |pooled: &PooledHub| Arc::strong_count(&pooled.hub) == 1;
        let position = hubs.iter().position(is_free)?;
        Some(hubs.remove(position))
    }
}

impl PooledHub {
    fn start(options: &HubOptions) -> Result<Self> {
        let hub = Arc::new(Hub::start(options)?);
        let pristine = Etcd::at(hub.etcd_url()).revisions()?;
        Ok(Self { hub, pristine })
    }

    /// Deletes what a test added. That is done in etcd, where no finalizer or policy can hold it up. Returns false for a
    /// hub that can't be made new in that way, because the test added a CRD or changed what was there before.
    fn wipe(&self) -> Result<bool> {
        let etcd = Etcd::at(self.hub.etcd_url());
        let present = etcd.revisions()?;
        let is_servers_own = |key: &str| SERVERS_OWN.iter().any(|own| key.starts_with(own));
        let is_added = |key: &str| !self.pristine.contains_key(key) && !is_servers_own(key);
        let has_added =
            |prefix| (present.keys()).any(|key| key.starts_with(prefix) && is_added(key));
        let is_changed = (self.pristine.iter())
            .any(|(key, revision)| !is_servers_own(key) && present.get(key) != Some(revision));
        if is_changed || has_added(CRDS) {
            return Ok(false);
        }

        let keys: Vec<_> = present.keys().collect();
        for run in keys.split(|key| !is_added(key)) {
            if let (Some(first), Some(last)) = (run.first(), run.last()) {
                etcd.delete(first, last)?;
            }
        }
        self.wait_for_watch_caches()?;
        if has_added(POLICIES) {
            self.wait_for_admission()?;
        }
        self.hub.forget_requests()?;
        Ok(true)
    }

    fn wait_for_watch_caches(&self) -> Result<()> {
        for kind in Kind::GENERATORS {
            let cached = format!("{}?resourceVersion=0", collection_path(kind, ""));
            wait_until("the server's cache to empty", || {
                ensure!(self.hub.get(&cached)?["items"] == json!([]), "{cached}");
                Ok(())
            })?;
        }
        Ok(())
    }

    /// The server compiles all policies anew, once a second. So when a new one takes effect, the deleted ones have lost theirs.
    fn wait_for_admission(&self) -> Result<()> {
        let name = format!("canary-{:x}", fastrand::u64(..));
        let rule = json!({
            "apiGroups": [""], "apiVersions": ["v1"], "resources": ["namespaces"],
            "resourceNames": [name], "operations": ["CREATE"],
        });
        let canary = objects::denying_policy(&name, rule, json!({"expression": "false"}));
        for object in &canary {
            self.hub.create(object)?;
        }
        let probe = objects::namespace(&name);
        wait_until("a new policy to take effect", || {
            let reply =
                (self.hub).request("POST", "/api/v1/namespaces?dryRun=All", Some(&probe))?;
            ensure!(reply.code == 422, "the server answers {}", reply.code);
            Ok(())
        })?;
        for object in &canary {
            self.hub.delete(&path_of(object))?;
        }
        Ok(())
    }
}
