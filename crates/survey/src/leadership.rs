//! What the controller's Lease says: its settings, what it has found, and whether it leads.
//!
//! Whoever may write Leases in some namespace can make one of our name. So the fence, which only an administrator can
//! change, says which namespace counts.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use serde::de::DeserializeOwned;
use workgen_api::keys;
use workgen_core::{Observations, Settings};
use workgen_hub::{
    HubError, LEASE_NAME, UNELECTED_LEASE_NAME,
    client::{Class, Collection},
};

use crate::{Fence, FenceState, Reader};

/// Covers a failover, and a clock that differs from the leader's.
const SLACK: SignedDuration = SignedDuration::from_secs(15);

#[derive(Default)]
pub struct Leadership {
    pub settings: Option<Settings>,
    pub observations: Observations,
    /// `None` if that can't be told.
    pub is_led: Option<bool>,
    pub acquired: Option<Timestamp>,
    pub renewed: Option<Timestamp>,
}

fn published<T: DeserializeOwned>(lease: &Lease, key: &str) -> Option<T> {
    serde_json::from_str(lease.metadata.annotations.as_ref()?.get(key)?).ok()
}

fn namespace_of(lease: &Lease) -> &str {
    lease.metadata.namespace.as_deref().unwrap_or("")
}

impl Leadership {
    fn of(lease: &Lease, now: Timestamp) -> Self {
        let spec = lease.spec.clone().unwrap_or_default();
        let renewed = spec.renew_time.map(|time| time.0);
        let has_holder = spec
            .holder_identity
            .is_some_and(|holder| !holder.is_empty());
        // In formats up to 3, the Lease of a controller without an election is written once and has no duration.
        let is_led = spec.lease_duration_seconds.map(|seconds| {
            let lasts = SignedDuration::from_secs(seconds.into()) + SLACK;
            has_holder && renewed.is_some_and(|renewed| now.duration_since(renewed) < lasts)
        });
        let mut leadership = Self {
            settings: published(lease, keys::SETTINGS),
            observations: Observations::default(),
            is_led,
            acquired: spec.acquire_time.map(|time| time.0),
            renewed,
        };
        if is_led == Some(true) {
            leadership.observations = published(lease, keys::OBSERVATIONS).unwrap_or_default();
        } else if let Some(settings) = &mut leadership.settings {
            // The hub tells its mode itself, and may have been upgraded since.
            settings.envelope_overrides = None;
        }
        leadership
    }

    /// `asked_for` is the namespace that the user has named. The error has those between which nothing decides.
    fn among(
        mut leases: Vec<Lease>,
        fence: &Fence,
        asked_for: Option<&str>,
        now: Timestamp,
    ) -> Result<Self, BTreeSet<String>> {
        let is_held = |lease: &Lease| Self::of(lease, now).is_led == Some(true);
        let namespaces: BTreeSet<String> = match asked_for {
            Some(namespace) => [namespace.into()].into(),
            None if !fence.lease_namespaces.is_empty() => fence.lease_namespaces.clone(),
            None => {
                // A Lease outlives an uninstall, and the fence doesn't.
                if fence.state == FenceState::Absent || leases.iter().any(is_held) {
                    leases.retain(is_held);
                }
                leases
                    .iter()
                    .map(|lease| namespace_of(lease).into())
                    .collect()
            }
        };
        if namespaces.len() > 1 {
            return Err(namespaces);
        }
        let candidates = leases
            .iter()
            .filter(|lease| namespaces.contains(namespace_of(lease)));
        let latest = candidates
            .map(|lease| Self::of(lease, now))
            .max_by_key(|found| (found.is_led == Some(true), found.renewed));
        Ok(latest.unwrap_or(Self {
            is_led: Some(false),
            ..Self::default()
        }))
    }
}

impl Reader {
    pub async fn leadership(
        &self,
        fence: &Fence,
        namespace: Option<&str>,
    ) -> Result<Leadership, HubError> {
        let mut leases: Vec<Lease> = Vec::new();
        for name in [LEASE_NAME, UNELECTED_LEASE_NAME] {
            let params = kube::api::ListParams::default().fields(&format!("metadata.name={name}"));
            let each = |json: &str| leases.extend(serde_json::from_str(json).ok());
            match self
                .api
                .list_at(
                    &Collection::built_in::<Lease>(namespace),
                    params,
                    false,
                    each,
                )
                .await
            {
                Ok(_) => {}
                Err(error) if error.class() == Class::Forbidden => return Ok(Leadership::default()),
                Err(cause) => {
                    return Err(HubError::List {
                        kind: "leases".into(),
                        cause,
                    });
                }
            }
        }
        Leadership::among(leases, fence, namespace, Timestamp::now())
            .map_err(|namespaces| HubError::SeveralLeases(Vec::from_iter(namespaces)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const HELD: i64 = 0;
    const LAPSED: i64 = 3600;

    /// Its size limit is the length of its namespace's name, which tells whose settings were taken.
    fn lease(&(namespace, age): &(&str, i64)) -> Lease {
        let settings = json!({"maxWorkBytes": namespace.len(), "envelopeOverrides": "entries"});
        let renewed = format!(
            "{:.6}",
            Timestamp::UNIX_EPOCH - SignedDuration::from_secs(age)
        );
        let metadata =
            json!({"namespace": namespace, "annotations": {keys::SETTINGS: settings.to_string()}});
        let spec =
            json!({"holderIdentity": "pod", "leaseDurationSeconds": 15, "renewTime": renewed});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    fn outcome(
        state: FenceState,
        fenced: &[&str],
        asked_for: Option<&str>,
        leases: &[(&str, i64)],
    ) -> String {
        let lease_namespaces = fenced.iter().map(ToString::to_string).collect();
        let fence = Fence {
            state,
            lease_namespaces,
            ..Fence::default()
        };
        match Leadership::among(
            leases.iter().map(lease).collect(),
            &fence,
            asked_for,
            Timestamp::UNIX_EPOCH,
        ) {
            Err(namespaces) => format!("unclear: {}", Vec::from_iter(namespaces).join(" ")),
            Ok(Leadership { settings: None, .. }) => "none".into(),
            Ok(Leadership {
                settings: Some(settings),
                ..
            }) => {
                let whose = if settings.max_work_bytes == Some("ours".len()) {
                    "ours"
                } else {
                    "other"
                };
                format!(
                    "{whose}{}",
                    if settings.envelope_overrides.is_some() {
                        ""
                    } else {
                        ", unpinned"
                    }
                )
            }
        }
    }

    #[test]
    fn only_the_lease_of_the_release_that_holds_the_fence_counts() {
        use FenceState::*;
        let both = [("ours", HELD), ("other", HELD)];
        for (state, fenced, asked_for, leases, expected) in [
            (Standing, &["ours"][..], None, &both[..], "ours"),
            (
                Standing,
                &["ours"],
                None,
                &[("ours", LAPSED), ("other", HELD)],
                "ours, unpinned",
            ),
            (Standing, &["ours"], None, &[("other", HELD)], "none"),
            (
                Standing,
                &["ours", "other"],
                None,
                &both,
                "unclear: other ours",
            ),
            (Standing, &[], None, &both, "unclear: other ours"),
            (
                Unknown,
                &[],
                None,
                &[("ours", HELD), ("other", LAPSED)],
                "ours",
            ),
            (Unknown, &[], None, &[("ours", LAPSED)], "ours, unpinned"),
            (Absent, &[], None, &[("ours", LAPSED)], "none"),
            (Absent, &[], None, &[("ours", HELD)], "ours"),
            (Absent, &[], None, &both, "unclear: other ours"),
            (Absent, &[], Some("other"), &both, "other"),
        ] {
            assert_eq!(
                outcome(state, fenced, asked_for, leases),
                expected,
                "{state:?} {fenced:?} {leases:?}"
            );
        }
    }
}
