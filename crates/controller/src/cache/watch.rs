//! Keeps one kind in the index current: a list, then watches from where the last one ended.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep},
};
use tracing::{info, warn};
use workgen_api::{DecodeError, Kind};

use crate::{
    cache::{Cache, index::Origin},
    client::{Api, ApiError, Class, Selection, backoff, next_chunk},
};

/// We ask the server to end each watch after this long. One that then neither speaks nor ends is dead.
const WATCH_SECONDS: u64 = 30;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 10);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct Watch {
    pub api: Api,
    pub cache: Arc<Cache>,
    pub kind: Kind,
}

impl Watch {
    pub async fn run(self, from_cache: bool, synced: oneshot::Sender<()>) {
        let (mut synced, mut listed, mut failures) = (Some(synced), false, 0);
        loop {
            if listed {
                self.cache.undoubted().await;
            }
            let started = Instant::now();
            let result =
                if listed { self.watch(&mut failures).await } else { self.list(from_cache && synced.is_some()).await };
            // The server ends a watch on time. Any other end may be that of the server.
            let is_on_time = started.elapsed().as_secs().abs_diff(WATCH_SECONDS) <= 5;
            if listed && result.as_ref().map_or_else(ApiError::is_ambiguous, |()| !is_on_time) {
                self.cache.suspect_restore();
            }
            match result {
                Ok(()) if !listed => {
                    listed = true;
                    synced.take().map(|synced| synced.send(()));
                }
                // A server that ends every watch at once must not be hammered.
                Ok(()) => sleep(Duration::from_millis(250).saturating_sub(started.elapsed())).await,
                Err(error) => {
                    failures += 1;
                    self.cache.watches.lock().insert(self.kind, false);
                    if error.class() == Class::Expired {
                        info!(kind = %self.kind, "listing again: {error}");
                        listed = false;
                    } else if u32::is_power_of_two(failures) {
                        warn!(kind = %self.kind, failures, "can't {}: {error}", if listed { "watch" } else { "list" });
                    }
                    sleep(backoff::delay(failures, LONGEST_WAIT).max(error.retry_after().unwrap_or_default())).await;
                }
            }
        }
    }

    async fn list(&self, from_cache: bool) -> Result<(), ApiError> {
        let (cache, kind) = (&self.cache, self.kind);
        cache.update(None, |index| index.begin_list(kind));
        let each = |json: &str| self.note(cache.update(None, |index| index.ingest(kind, json, Origin::Listed)));
        let version =
            self.api.list_at(&Selection::all(kind).collection(), Default::default(), from_cache, each).await?;
        cache.update(None, |index| index.finish_list(kind, version));
        Ok(())
    }

    async fn watch(&self, failures: &mut u32) -> Result<(), ApiError> {
        let from = self.cache.read(|index| index.watermark(self.kind));
        let request = Selection::all(self.kind).collection().watch(from, WATCH_SECONDS as u32);
        let mut body = self.api.open(request, SILENCE).await?;
        self.cache.watches.lock().insert(self.kind, true);

        let mut line = Vec::new();
        while let Some(chunk) = next_chunk(&mut body, SILENCE).await? {
            let mut rest = &chunk[..];
            while let Some(end) = memchr::memchr(b'\n', rest) {
                line.extend_from_slice(&rest[..end]);
                self.apply(str::from_utf8(&line).map_err(|error| ApiError::transport(&error))?)?;
                *failures = 0;
                line.clear();
                rest = &rest[end + 1..];
            }
            line.extend_from_slice(rest);
        }
        Ok(())
    }

    fn apply(&self, line: &str) -> Result<(), ApiError> {
        let kind = self.kind;
        let (type_, json) = split_event(line).ok_or_else(|| ApiError::Transport("a watch event is not JSON".into()))?;
        self.note(match type_ {
            "ADDED" | "MODIFIED" => self.cache.update(None, |index| index.ingest(kind, json, Origin::Watched)),
            "DELETED" => self.cache.update(None, |index| index.remove(kind, json)),
            "BOOKMARK" => self.cache.update(None, |index| index.bookmark(kind, json)),
            _ => return Err(ApiError::in_watch(json)),
        });
        Ok(())
    }

    fn note(&self, result: Result<(), DecodeError>) {
        if let Err(error) = result {
            warn!(kind = %self.kind, "skipped an object whose metadata can't be decoded ({error})");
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
        Some((type_, rest.strip_prefix(r#","object":"#)?.strip_suffix('}')?))
    };
    usual().or_else(|| serde_json::from_str::<Event>(line).ok().map(|event| (event.type_, event.object.get())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_split_however_they_are_spelled() {
        for line in [r#"{"type":"ADDED","object":{"a":{}}}"#, r#"{ "object": {"a":{}}, "type": "ADDED" }"#] {
            assert_eq!(split_event(line), Some(("ADDED", r#"{"a":{}}"#)));
        }
    }
}
