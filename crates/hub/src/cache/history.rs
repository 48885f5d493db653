//! Asks the hub about its history, on behalf of the restore detection.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::debug;

use crate::{
    cache::{
        Cache,
        index::{Index, Witness},
        restore::{Answer, Event, State},
    },
    client::{Api, ApiError, Class, Selection, backoff},
};

/// How often we compare versions without a reason, in case a restore has broken no watch.
const ROUTINE_CHECK: Duration = Duration::from_secs(20);
/// A hub that answers other requests gets so many tries at the witness.
const WITNESS_ATTEMPTS: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Returns once the watches must be rewound, or the caches dropped.
pub async fn watch_over(api: &Api, cache: &Cache) {
    loop {
        match cache.trust.look(|standing| standing.detector.state.clone()) {
            State::Trusted => tokio::select! {
                () = cache.trust.until(|standing| (!standing.is_unsuspected()).then_some(())) => {}
                () = routine_check(api, cache) => {}
            },
            State::Suspected(suspicion) => {
                cache.on_event(ask(api, cache, suspicion.witness.as_ref()).await)
            }
            State::Rewinding { .. } | State::Lost(_) => return,
        }
    }
}

async fn routine_check(api: &Api, cache: &Cache) {
    sleep(ROUTINE_CHECK).await;
    cache.read(|index| cache.live_reads.prune(|kind| index.watermark(kind)));
    let since = Instant::now();
    match is_behind(api, cache).await {
        Ok(true) => cache.on_event(Event::Contradicted),
        Err(error) if error.is_ambiguous() => cache.on_event(Event::LostTouch { since }),
        Ok(false) | Err(_) => {}
    }
}

async fn is_behind(api: &Api, cache: &Cache) -> Result<bool, ApiError> {
    let known = cache.read(Index::highest_version);
    Ok(api.present_version().await? < known)
}

/// It lasts for as long as the hub answers nothing, since there is nothing else to do then.
async fn ask(api: &Api, cache: &Cache, witness: Option<&Witness>) -> Event {
    let (mut failures, mut witness_failures) = (0, 0);
    loop {
        let asked = Instant::now();
        let error = match is_behind(api, cache).await {
            Ok(true) => return Event::Contradicted,
            Ok(false) => match read_witness(api, witness).await {
                Ok(answer) => return Event::Answered { asked, answer },
                Err(error) => {
                    witness_failures += 1;
                    error
                }
            },
            Err(error) => error,
        };
        debug!("can't check the hub's history: {error}");
        if witness_failures == WITNESS_ATTEMPTS {
            return Event::Answered {
                asked,
                answer: Answer::CantTell,
            };
        }
        failures += 1;
        sleep(backoff::delay(failures, LONGEST_WAIT)).await;
    }
}

async fn read_witness(api: &Api, witness: Option<&Witness>) -> Result<Answer, ApiError> {
    let Some(witness) = witness else {
        return Ok(Answer::CantTell);
    };
    let collection = Selection {
        namespace: witness.key.namespace(),
        ..Selection::all(witness.kind)
    }
    .collection();
    let (stored, otherwise) = match api
        .list_one(&collection, witness.key.name(), Some(witness.version))
        .await
    {
        // That version has been compacted. An object that has not changed since still proves it.
        Err(error) if error.class() == Class::Expired => (
            api.list_one(&collection, witness.key.name(), None).await?,
            Answer::CantTell,
        ),
        then => (then?, Answer::Refutes),
    };
    Ok(
        if stored.is_some_and(|stored| witness.is_confirmed_by(&stored)) {
            Answer::Confirms
        } else {
            otherwise
        },
    )
}
