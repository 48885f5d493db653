//! Follows what each placement asks to become of its objects when it is deleted.
//!
//! A placement's status is large and changes all through a rollout, so the watch brings only metadata. Each new
//! generation is then read as it was at that very moment, since the next one may have lost the field.

use std::{collections::HashSet, sync::Arc, time::Duration};

use serde::Deserialize;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::warn;
use workgen_api::{Family, Kind, Metadata, decode};
use workgen_core::Key;

use crate::{
    cache::{
        Cache,
        index::{Head, PlacementState},
        watch::{Events, LONGEST_WAIT},
    },
    client::{Api, ApiError, Class, Collection, backoff},
};

/// How often to look for a kind of placement that the hub doesn't serve.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(30);
const CATCHES_UP_WITHIN: Duration = Duration::from_secs(5);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Placement {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    strategy: workgen_api::RolloutStrategy,
}

fn state_of(json: &str) -> Option<PlacementState> {
    let Placement { metadata, spec } = decode(json).ok()?;
    Some(PlacementState {
        key: Key::of(&metadata),
        generation: metadata.generation,
        is_deleting: metadata.deletion_timestamp.is_some(),
        abandons: spec.strategy.abandons(),
        uid: metadata.uid,
    })
}

/// It never returns. What it has learned goes when the caches do, so it then starts anew.
pub async fn follow_placements(api: Api, cache: Arc<Cache>) {
    loop {
        let epoch = cache.trusted().await;
        tokio::select! {
            () = cache.dropped(epoch) => {}
            () = follow(&api, &cache, Kind::ClusterResourcePlacement) => {}
            () = follow(&api, &cache, Kind::ResourcePlacement) => {}
        }
    }
}

async fn follow(api: &Api, cache: &Cache, kind: Kind) {
    let mut version = None;
    let mut failures = 0;
    loop {
        let started = Instant::now();
        let result = match &mut version {
            Some(version) => watch(api, cache, kind, version).await,
            None => list(api, cache, kind)
                .await
                .map(|listed| version = Some(listed)),
        };
        match result {
            Ok(()) => failures = 0,
            // A hub whose bindings come from other tooling has no placements.
            Err(error) if error.code() == Some(404) => {
                version = None;
                sleep(LOOK_AGAIN_AFTER).await;
            }
            Err(error) => {
                failures += 1;
                version.take_if(|_| error.class() == Class::Expired);
                if failures > 1 && u32::is_power_of_two(failures) {
                    warn!(%kind, failures, "can't follow the placements: {error}");
                }
                sleep(backoff::delay(failures, LONGEST_WAIT)).await;
            }
        }
        sleep_until(started + Duration::from_millis(250)).await;
    }
}

async fn list(api: &Api, cache: &Cache, kind: Kind) -> Result<u64, ApiError> {
    let mut listed = HashSet::new();
    let each = |json: &str| {
        if let Some(state) = state_of(json) {
            listed.insert(state.key.clone());
            cache.update(None, |index| index.see_placement(state));
        }
    };
    let version = api
        .list_at(&Collection::of(kind, ""), Default::default(), false, each)
        .await?;
    let has_gone = |key: &Key| key.is_namespaced() == kind.is_namespaced() && !listed.contains(key);
    cache.update(None, |index| index.see_placements_go(has_gone));
    Ok(version)
}

async fn watch(api: &Api, cache: &Cache, kind: Kind, version: &mut u64) -> Result<(), ApiError> {
    let mut events =
        Events::open(api, &Collection::of(kind, "").metadata_only(true), *version).await?;
    while let Some((type_, json)) = events.next().await? {
        let head = Head::of(json).map_err(|error| ApiError::transport(&error))?;
        let at = head
            .version()
            .map_err(|error| ApiError::transport(&error))?
            .resource_version;
        let key = head.key();
        let is_known =
            cache.read(|index| index.has_seen_placement(&key, Some((head.uid, head.generation))));
        if type_ == "DELETED" {
            cache.update(None, |index| index.see_placements_go(|gone| *gone == key));
        } else if type_ != "BOOKMARK" && !is_known {
            let then = api
                .list_one(&Collection::of(kind, key.namespace()), key.name(), Some(at))
                .await?;
            if let Some(state) = then.as_deref().and_then(state_of) {
                cache.update(None, |index| index.see_placement(state));
            }
        }
        *version = at;
    }
    Ok(())
}

/// Returns once the index has seen all that the placement has been until now.
pub async fn verify_placement(api: &Api, cache: &Cache, key: &Key) -> Result<(), ApiError> {
    let kind = Family::Placement.kind(key.is_namespaced());
    let Some(placements) = Collection::holding(kind, key) else {
        return Ok(());
    };
    let placements = placements.metadata_only(true);
    let deadline = Instant::now() + CATCHES_UP_WITHIN;
    for attempt in 1.. {
        let json = match api.call(placements.get(key.name())).await {
            // The hub may lack the kind too.
            Err(error) if error.code() == Some(404) => None,
            found => Some(found?),
        };
        let head = json
            .as_deref()
            .map(Head::of)
            .transpose()
            .map_err(|error| ApiError::transport(&error))?;
        if cache.read(|index| {
            index.has_seen_placement(key, head.map(|head| (head.uid, head.generation)))
        }) {
            return Ok(());
        }
        if Instant::now() >= deadline {
            break;
        }
        sleep(backoff::delay(attempt, Duration::from_secs(1))).await;
    }
    Err(ApiError::Transport(format!(
        "the watch has not caught up with {kind} {key}"
    )))
}
