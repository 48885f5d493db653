//! Plays the members, and shows on the hub what each of them has.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use workgen_api::{Kind, keys};

use crate::{Client, member::Member, object_path, objects::config_map, path_of};

pub struct Members {
    all: Vec<(String, Member)>,
    last_heartbeat: Timestamp,
}

impl Members {
    pub fn new(names: Vec<String>) -> Self {
        let member = |name: String| {
            let mut member = Member::new(&name);
            member.missing_image_tag = Some("broken");
            (name, member)
        };
        Self {
            all: names.into_iter().map(member).collect(),
            last_heartbeat: Timestamp::UNIX_EPOCH,
        }
    }

    pub fn names(&self) -> Vec<&str> {
        self.all.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn apply(&mut self, hub: &Client) -> Result<()> {
        let now = Timestamp::now();
        if now.duration_since(self.last_heartbeat) > SignedDuration::from_secs(20) {
            let agent =
                json!({"type": "MemberAgent", "lastReceivedHeartbeat": format!("{now:.0}")});
            for name in self.names() {
                let path = format!("{}/status", object_path(Kind::MemberCluster, "", name));
                hub.patch(&path, &json!({"status": {"agentStatus": [agent]}}))?;
            }
            self.last_heartbeat = now;
        }
        for (name, member) in &mut self.all {
            let before = member.objects.clone();
            member.sync(hub)?;
            if member.objects != before {
                show(hub, name, member)?;
            }
        }
        Ok(())
    }
}

/// The member has no API server of its own, so a ConfigMap in its namespace on the hub stands in for `kubectl get`.
fn show(hub: &Client, cluster: &str, member: &Member) -> Result<()> {
    let mut lines = String::new();
    for (name, object) in &member.objects {
        let owner = if object.work.is_empty() {
            "nobody"
        } else {
            &object.work
        };
        lines += &format!("{name}: UID {}, owned by {owner}\n", object.uid);
    }
    let mut shown = config_map("on-the-member", "");
    shown["metadata"]["namespace"] = keys::member_namespace(cluster).into();
    hub.ensure(&shown)?;
    hub.patch(
        &path_of(&shown),
        &json!({"data": {"k": null, "objects": lines}}),
    )
    .map(drop)
}
