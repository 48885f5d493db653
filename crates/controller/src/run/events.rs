//! Events, sent in the background so that they never hold up a pass.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    Resource,
    api::{coordination::v1::Lease, core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use tokio::{sync::mpsc, time::sleep};
use tracing::{info, warn};
use workgen_core::{Key, Notice, json::to_json};
use workgen_hub::client::{Api, Class, Collection, Request};

/// Beyond this many, Events are dropped. The log still has them.
const BACKLOG: usize = 4096;
const MAX_NOTE_BYTES: usize = 1024;
const ATTEMPTS: u32 = 3;

#[derive(Clone)]
pub struct Events {
    sender: mpsc::Sender<Request>,
    instance: String,
}

impl Events {
    /// The future sends them.
    pub fn new(api: Api, instance: String) -> (Self, impl Future<Output = ()>) {
        let (sender, mut receiver) = mpsc::channel::<Request>(BACKLOG);
        let send_all = async move {
            while let Some(request) = receiver.recv().await {
                send(&api, request).await;
            }
        };
        (Self { sender, instance }, send_all)
    }

    pub fn emit(&self, binding: &Key, uid: &str, generation: i64, notice: &Notice) {
        let kind = binding.binding_kind();
        let regarding = ObjectReference {
            api_version: Some(kind.api_version()),
            kind: Some(kind.name().into()),
            uid: Some(uid.into()),
            ..Default::default()
        };
        self.emit_on(
            binding,
            regarding,
            &notice.event_suffix(uid, generation),
            notice,
        );
    }

    /// For what concerns the whole hub.
    pub fn emit_on_lease(&self, lease: &Key, notice: &Notice) {
        let regarding = ObjectReference {
            api_version: Some(Lease::API_VERSION.into()),
            kind: Some(Lease::KIND.into()),
            ..Default::default()
        };
        self.emit_on(lease, regarding, &notice.event_suffix("", 0), notice);
    }

    fn emit_on(&self, object: &Key, regarding: ObjectReference, suffix: &str, notice: &Notice) {
        let reason = format!("{:?}", notice.kind);
        let type_ = if notice.kind.is_warning() {
            warn!(reason, "{}", notice.message);
            "Warning"
        } else {
            info!(reason, "{}", notice.message);
            "Normal"
        };
        // The name follows from the content, so the server refuses a repeat after a restart or a failover.
        let stem =
            object.name()[..object.name().floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let name = format!("{stem}.{suffix}");
        let namespace = if object.is_namespaced() {
            object.namespace()
        } else {
            "default"
        };
        let event = Event {
            metadata: ObjectMeta {
                name: Some(name),
                namespace: Some(namespace.into()),
                ..Default::default()
            },
            event_time: Some(MicroTime(Timestamp::now())),
            type_: Some(type_.into()),
            reason: Some(reason),
            action: Some("GenerateWorks".into()),
            note: Some(notice.message[..notice.message.floor_char_boundary(MAX_NOTE_BYTES)].into()),
            reporting_controller: Some("fleet-workgen".into()),
            reporting_instance: Some(self.instance.clone()),
            regarding: Some(ObjectReference {
                namespace: Some(object.namespace().into()),
                name: Some(object.name().into()),
                ..regarding
            }),
            ..Default::default()
        };
        let _ = self
            .sender
            .try_send(Collection::built_in::<Event>(Some(namespace)).create(to_json(&event)));
    }
}

async fn send(api: &Api, request: Request) {
    for attempt in 1..=ATTEMPTS {
        match api.call(request.clone()).await {
            Err(error) if error.class() == Class::Passing && attempt < ATTEMPTS => {
                sleep(Duration::from_secs(1)).await
            }
            Err(error) if error.class() != Class::Conflict => {
                return warn!("can't record an Event: {error}");
            }
            _ => return,
        }
    }
}
