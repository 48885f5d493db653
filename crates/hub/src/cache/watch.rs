//! Keeps one kind in the index current: a list, then watches from where the last one ended.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, sleep_until},
};
use tracing::{info, warn};
use workgen_api::{DecodeError, Kind};

use crate::{
    cache::{Cache, index::Origin, restore::Event},
    client::{Api, ApiError, Class, Collection, Selection, backoff, next_chunk},
};

/// We ask the server to end each watch after this long. One that then neither speaks nor ends is dead.
const WATCH_SECONDS: u64 = 30;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 10);
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A watch that has been open for so long works, even if nothing has happened.
const PROVEN_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// That cache may be old, which the watch makes up for. After a restore it may be of another history.
    ListFromServersCache,
    List,
    Resume,
}

#[derive(Clone, Copy, Default)]
pub struct WatchHealth {
    opened: Option<Instant>,
    /// Since when no watch of this kind has worked.
    failing_since: Option<Instant>,
}

impl WatchHealth {
    pub fn is_open(self) -> bool {
        self.opened.is_some()
    }

    fn is_proven(self, now: Instant) -> bool {
        self.opened
            .is_some_and(|opened| now - opened >= PROVEN_AFTER)
    }

    /// `None` if it works.
    pub fn down_for(self, now: Instant) -> Option<Duration> {
        if self.is_proven(now) {
            None
        } else {
            self.failing_since.map(|since| now - since)
        }
    }
}

pub struct Watch {
    pub api: Api,
    pub cache: Arc<Cache>,
    pub kind: Kind,
}

impl Watch {
    /// `first_list` is told when the first list is complete.
    pub async fn run(self, start: Start, first_list: oneshot::Sender<()>) {
        let (mut first_list, mut is_listed, mut failures) =
            (Some(first_list), start == Start::Resume, 0);
        loop {
            self.cache.unsuspected().await;
            let result = if is_listed {
                self.watch_once(&mut failures).await
            } else {
                self.list(start == Start::ListFromServersCache && first_list.is_some())
                    .await
            };
            let Err(error) = result else {
                is_listed = true;
                first_list.take().map(|first_list| first_list.send(()));
                continue;
            };
            self.change_health(|health| {
                health.opened = None;
                health.failing_since.get_or_insert_with(Instant::now);
            });
            failures += 1;
            if error.class() == Class::Expired {
                info!(kind = %self.kind, "listing again: {error}");
                is_listed = false;
            } else if failures > 1 && u32::is_power_of_two(failures) {
                // One failure alone is routine, as behind a load balancer that closes idle connections.
                warn!(kind = %self.kind, failures, "can't {}: {error}", if is_listed { "watch" } else { "list" });
            }
            sleep(
                backoff::delay(failures, LONGEST_WAIT).max(error.retry_after().unwrap_or_default()),
            )
            .await;
        }
    }

    fn change_health(&self, change: impl FnOnce(&mut WatchHealth)) {
        change(self.cache.watches.lock().entry(self.kind).or_default());
    }

    async fn watch_once(&self, failures: &mut u32) -> Result<(), ApiError> {
        let started = Instant::now();
        let result = self.read_events(failures).await;
        let now = Instant::now();
        self.change_health(|health| {
            if health.is_proven(now) || *failures == 0 {
                health.failing_since = None;
                *failures = 0;
            }
        });
        // The server ends a watch on time. Any other end may be that of the server.
        let is_on_time = (WATCH_SECONDS..WATCH_SECONDS + 2).contains(&(now - started).as_secs());
        if result
            .as_ref()
            .map_or_else(ApiError::is_ambiguous, |()| !is_on_time)
        {
            self.cache.on_event(Event::LostTouch { since: now });
        }
        // A server that ends every watch at once must not be hammered.
        sleep_until(started + Duration::from_millis(250)).await;
        result
    }

    async fn list(&self, from_cache: bool) -> Result<(), ApiError> {
        let (cache, kind) = (&self.cache, self.kind);
        cache.update(None, |index| index.begin_list(kind));
        let each = |json: &str| {
            self.note(cache.update(None, |index| index.ingest(kind, json, Origin::Listed)))
        };
        let version = self
            .api
            .list_at(
                &Selection::all(kind).collection(),
                Default::default(),
                from_cache,
                each,
            )
            .await?;
        cache.update(None, |index| index.finish_list(kind, version));
        Ok(())
    }

    async fn read_events(&self, failures: &mut u32) -> Result<(), ApiError> {
        let from = self.cache.read(|index| index.watermark(self.kind));
        let mut events =
            Events::open(&self.api, &Selection::all(self.kind).collection(), from).await?;
        self.change_health(|health| health.opened = Some(Instant::now()));
        while let Some((type_, json)) = events.next().await? {
            self.cache.unsuspected().await;
            let kind = self.kind;
            self.note(self.cache.update(None, |index| match type_ {
                "DELETED" => index.remove(kind, json),
                "BOOKMARK" => index.bookmark(kind, json),
                _ => index.ingest(kind, json, Origin::Watched),
            }));
            *failures = 0;
        }
        Ok(())
    }

    fn note(&self, result: Result<(), DecodeError>) {
        if let Err(error) = result {
            warn!(kind = %self.kind, "skipped an object whose metadata can't be decoded ({error})");
        }
    }
}

/// The events of one watch.
pub(super) struct Events {
    body: Body,
    unread: Bytes,
    line: Vec<u8>,
}

impl Events {
    pub async fn open(api: &Api, collection: &Collection, from: u64) -> Result<Self, ApiError> {
        let body = api
            .open(collection.watch(from, WATCH_SECONDS as u32), SILENCE)
            .await?;
        Ok(Self {
            body,
            unread: Bytes::new(),
            line: Vec::new(),
        })
    }

    /// The next event's type and object. `None` once the server has ended the watch.
    pub async fn next(&mut self) -> Result<Option<(&str, &str)>, ApiError> {
        self.line.clear();
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.unread) {
                self.line
                    .extend_from_slice(&self.unread.split_to(end + 1)[..end]);
                break;
            }
            self.line.extend_from_slice(&self.unread);
            let Some(chunk) = next_chunk(&mut self.body, SILENCE).await? else {
                return Ok(None);
            };
            self.unread = chunk;
        }
        let line = str::from_utf8(&self.line).map_err(|error| ApiError::transport(&error))?;
        match split_event(line)
            .ok_or_else(|| ApiError::Transport("a watch event is not JSON".into()))?
        {
            event @ ("ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK", _) => Ok(Some(event)),
            (_, status) => Err(ApiError::in_watch(status)),
        }
    }
}

/// An event's type and object. The server's usual spelling spares a scan of the object, most often our own echo.
fn split_event(line: &str) -> Option<(&str, &str)> {
    #[derive(Deserialize)]
    struct Event<'a> {
        #[serde(rename = "type")]
        type_: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let usual = || {
        let (type_, rest) = line.strip_prefix(r#"{"type":""#)?.split_once('"')?;
        Some((
            type_,
            rest.strip_prefix(r#","object":"#)?.strip_suffix('}')?,
        ))
    };
    usual().or_else(|| {
        serde_json::from_str::<Event>(line)
            .ok()
            .map(|event| (event.type_, event.object.get()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_split_however_they_are_spelled() {
        for line in [
            r#"{"type":"ADDED","object":{"a":{}}}"#,
            r#"{ "object": {"a":{}}, "type": "ADDED" }"#,
        ] {
            assert_eq!(split_event(line), Some(("ADDED", r#"{"a":{}}"#)));
        }
    }
}
