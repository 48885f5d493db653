//! Whether our controller is the hub's only writer.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use workgen_core::{
    SecondWriter,
    writers::{HUB_AGENTS_MANAGER, ONE_WRITER, OUR_MANAGER, describe_manager},
};
use workgen_survey::{Fence, FenceState, LastWriter, Leadership, PauseState, Reader};

use crate::{
    flags::HubFlags,
    output::{BAD, Out},
};

/// As long as the chart's alert fires for one write.
const STILL_WRITES_FOR: SignedDuration = SignedDuration::from_mins(15);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Writers {
    fence: FenceAndPause,
    /// Someone who still writes, though our controller leads.
    pub second_writer: Option<SecondWriter>,
}

#[derive(Serialize)]
struct FenceAndPause {
    #[serde(flatten)]
    policies: Fence,
    pause: PauseState,
}

impl Writers {
    pub async fn read(
        reader: &Reader,
        flags: &HubFlags,
        last_writers: &[LastWriter],
    ) -> Result<Self> {
        let policies = reader.fence().await;
        let leadership = reader
            .leadership(&policies, flags.leader_election_namespace.as_deref())
            .await?;
        let second_writer = second_writer(&leadership, &policies, last_writers, Timestamp::now());
        Ok(Self {
            fence: FenceAndPause {
                policies,
                pause: reader.pause().await,
            },
            second_writer,
        })
    }

    pub fn print(&self, out: &mut Out) {
        let FenceAndPause { policies, pause } = &self.fence;
        let standing = match policies.state {
            FenceState::Standing if self.second_writer.is_some() => {
                "fenced, but someone gets through".into()
            }
            FenceState::Standing => format!("blocked{}", describe_pause(*pause)),
            FenceState::Incomplete => {
                "blocked only in part; `helm upgrade` restores the fence's missing policies".into()
            }
            FenceState::Absent => "not blocked".into(),
            FenceState::Unknown => "unknown, since you may not list admission policies".into(),
        };
        out.line(format_args!("KubeFleet's generator: {standing}"));
        if matches!(
            policies.state,
            FenceState::Standing | FenceState::Incomplete
        ) {
            out.line(format_args!("The fence stops {}", describe_users(policies)));
        }
        if let Some(SecondWriter {
            manager,
            last_write,
        }) = &self.second_writer
        {
            let who = describe_manager(manager.as_deref());
            out.styled(
                BAD,
                format_args!("Second writer: {who} wrote at {last_write:.0}, while fleet-workgen leads. {ONE_WRITER}"),
            );
        }
    }
}

fn describe_pause(pause: PauseState) -> &'static str {
    match pause {
        PauseState::Standing => " and paused",
        PauseState::Unserved => ", but not paused, since no pod of fleet-workgen is ready",
        PauseState::Untrusted => {
            ", but the pause is broken: its webhook's caBundle doesn't vouch for the certificate in its Secret. Delete \
             that Secret and the webhook's configuration, and sync or upgrade the release"
        }
        PauseState::Absent => ", but not paused",
        PauseState::Unknown => {
            "; you may not read the pause's webhook or its Secret, so it may not be paused"
        }
    }
}

fn describe_users(fence: &Fence) -> String {
    let mut stopped = Vec::from_iter(fence.users.iter().cloned());
    if fence.service_accounts {
        let exempt = Vec::from_iter(fence.exempt.iter().cloned()).join(", ");
        stopped.push(format!(
            "every ServiceAccount but those of kube-system and {exempt}"
        ));
    }
    stopped.join(", ")
}

/// The leader reports the writes that it has seen and undone. `last_writers` has those that still stand.
fn second_writer(
    leader: &Leadership,
    fence: &Fence,
    last_writers: &[LastWriter],
    now: Timestamp,
) -> Option<SecondWriter> {
    if leader.is_led != Some(true) {
        return None;
    }
    let others = last_writers
        .iter()
        .filter(|writer| writer.manager != OUR_MANAGER);
    let standing = others.filter_map(|writer| {
        let last_write = writer
            .last_write
            .parse()
            .ok()
            .filter(|time| Some(*time) > leader.acquired)?;
        Some(SecondWriter {
            manager: Some(writer.manager.clone()),
            last_write,
        })
    });
    let still_writes = |writer: &SecondWriter| {
        // KubeFleet's generator is quiet only until the next rollout, however long that takes.
        let is_generator = writer.manager.as_deref() == Some(HUB_AGENTS_MANAGER);
        let is_recent = now.duration_since(writer.last_write) < STILL_WRITES_FOR;
        // A change of the fence is taken to be the answer to it, until it writes again. Its time has whole seconds.
        let is_answered = fence
            .changed
            .is_some_and(|changed| changed.as_second() >= writer.last_write.as_second());
        (is_generator || is_recent) && !is_answered
    };
    let seen = leader.observations.second_writer.clone();
    standing
        .chain(seen)
        .filter(still_writes)
        .max_by_key(|writer| writer.last_write)
}

#[cfg(test)]
mod tests {
    use workgen_core::Observations;

    use super::*;

    #[test]
    fn a_second_writer_counts_until_it_has_stopped_or_the_fence_has_changed() {
        let minute = |minute: i64| Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute);
        for (is_led, manager, wrote, fence_changed, counts) in [
            (true, "kubectl", 55, 0, true),
            (true, "kubectl", 20, 0, false),
            (true, "hubagent", 20, 0, true),
            (true, "hubagent", 20, 30, false),
            (false, "hubagent", 55, 0, false),
        ] {
            let write = SecondWriter {
                manager: Some(manager.into()),
                last_write: minute(wrote),
            };
            let observations = Observations {
                second_writer: Some(write),
                ..Observations::default()
            };
            let leader = Leadership {
                is_led: Some(is_led),
                observations,
                ..Leadership::default()
            };
            let fence = Fence {
                changed: Some(minute(fence_changed)),
                ..Fence::default()
            };
            assert_eq!(
                second_writer(&leader, &fence, &[], minute(60)).is_some(),
                counts,
                "{manager} at {wrote}"
            );
        }
    }
}
