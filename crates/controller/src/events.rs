//! Events on bindings, sent in the background so that they never hold up a pass.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::{sync::mpsc, time::sleep};
use tracing::warn;
use workgen_core::{Key, Notice, NoticeKind, fingerprint};

use crate::client::{Api, Class, Target, Verb};

/// Beyond this many, Events are dropped. The log still has them.
const BACKLOG: usize = 4096;
const MAX_NOTE_BYTES: usize = 1024;
const ATTEMPTS: u32 = 3;

pub struct Events {
    sender: mpsc::Sender<(Target, Vec<u8>)>,
    instance: String,
}

impl Events {
    /// The future sends them.
    pub fn new(api: Api, instance: String) -> (Self, impl Future<Output = ()>) {
        let (sender, mut receiver) = mpsc::channel::<(Target, Vec<u8>)>(BACKLOG);
        let send_all = async move {
            while let Some((target, body)) = receiver.recv().await {
                send(&api, &target, body).await;
            }
        };
        (Self { sender, instance }, send_all)
    }

    pub fn emit(&self, binding: &Key, uid: &str, generation: i64, notice: &Notice) {
        let reason = format!("{:?}", notice.kind);
        warn!(reason, "{}", notice.message);
        // The name follows from the content, so the server refuses a repeat after a restart or a failover.
        let stem = binding.name()[..binding.name().floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let name = format!("{stem}.{:016x}", fingerprint(&(uid, generation, notice)));
        let namespace = if binding.is_namespaced() { binding.namespace() } else { "default" };
        let kind = binding.binding_kind();
        let event = json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": namespace},
            "eventTime": format!("{:.6}", Timestamp::now()),
            "type": if notice.kind == NoticeKind::WorkRepaired { "Normal" } else { "Warning" },
            "reason": reason,
            "action": "GenerateWorks",
            "note": notice.message[..notice.message.floor_char_boundary(MAX_NOTE_BYTES)],
            "reportingController": "fleet-workgen",
            "reportingInstance": self.instance,
            "regarding": {
                "apiVersion": kind.api_version(), "kind": kind.name(),
                "namespace": binding.namespace(), "name": binding.name(), "uid": uid,
            },
        });
        let target = Target::path("Event", format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events"));
        let _ = self.sender.try_send((target, event.to_string().into_bytes()));
    }
}

async fn send(api: &Api, target: &Target, body: Vec<u8>) {
    for attempt in 1..=ATTEMPTS {
        match api.call(Verb::Create, target, body.clone()).await {
            Err(error) if error.class() == Class::Passing && attempt < ATTEMPTS => sleep(Duration::from_secs(1)).await,
            Err(error) if error.class() != Class::Conflict => return warn!("can't record an Event: {error}"),
            _ => return,
        }
    }
}
