//! Paged lists, read one object at a time, so that memory is bounded by the largest object and not by the page.

use std::time::Duration;

use kube::api::{ListParams, VersionMatch};
use serde::Deserialize;
use workgen_api::{Kind, peek_metadata};

use super::{Api, ApiError, Collection, Request, next_chunk, pause_after};

/// The server builds a page before it sends a byte, and gives up itself after a minute.
const PATIENCE: Duration = Duration::from_secs(70);
/// Keeps what the server must hold for one page moderate, whatever the objects' size.
const PAGE_BYTES: usize = 16 << 20;
const FIRST_PAGE: usize = 20;
/// Nothing tells how large the next objects are, so even the largest must not make a page huge.
const LARGEST_PAGE: usize = 250;

fn next_limit(limit: usize, largest_object: usize) -> usize {
    (PAGE_BYTES / largest_object)
        .clamp(10, LARGEST_PAGE)
        .min(limit * 2)
}

#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub kind: Kind,
    /// Empty for all.
    pub namespace: &'a str,
    pub label: Option<(&'a str, &'a str)>,
}

impl Selection<'_> {
    pub fn all(kind: Kind) -> Self {
        Self {
            kind,
            namespace: "",
            label: None,
        }
    }

    pub fn params(&self) -> ListParams {
        ListParams {
            label_selector: self.label.map(|(key, value)| format!("{key}={value}")),
            ..Default::default()
        }
    }

    /// Of kinds other than bindings and Works we keep only metadata.
    pub fn collection(&self) -> Collection {
        Collection::of(self.kind, self.namespace)
            .metadata_only(!self.kind.is_binding() && self.kind != Kind::Work)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMeta {
    resource_version: String,
    #[serde(rename = "continue")]
    next: String,
}

impl ListMeta {
    fn version(&self) -> Result<u64, ApiError> {
        self.resource_version
            .parse()
            .map_err(|_| ApiError::Transport("a list has no numeric resourceVersion".into()))
    }
}

impl Api {
    /// Hands each object's JSON to `each`, and returns the list's resourceVersion.
    pub async fn list(
        &self,
        selection: Selection<'_>,
        each: impl FnMut(&str),
    ) -> Result<u64, ApiError> {
        self.list_at(&selection.collection(), selection.params(), false, each)
            .await
    }

    /// With `from_cache`, the list may be of an earlier moment. The server then sends it whole, at a third of the cost.
    pub async fn list_at(
        &self,
        collection: &Collection,
        params: ListParams,
        mut from_cache: bool,
        mut each: impl FnMut(&str),
    ) -> Result<u64, ApiError> {
        let mut limit = params
            .limit
            .map_or(FIRST_PAGE, |first_page| first_page as usize);
        let (mut largest, mut next) = (1, String::new());
        loop {
            let request = collection.list(&ListParams {
                limit: Some(limit as u32),
                continue_token: Some(next),
                ..params.clone()
            });
            let request = if std::mem::take(&mut from_cache) {
                request.at_any_version()
            } else {
                request
            };
            let page = self.page(&request, |item| {
                largest = largest.max(item.len());
                each(item);
            });
            let meta = page.await?;
            if meta.next.is_empty() {
                return meta.version();
            }
            limit = next_limit(limit, largest);
            next = meta.next;
        }
    }

    /// Lists in one request. Says whether that was all, and not only the first `limit` objects.
    pub async fn list_up_to(
        &self,
        collection: &Collection,
        limit: u32,
        each: impl FnMut(&str),
    ) -> Result<bool, ApiError> {
        let meta = self
            .page(&collection.list(&ListParams::default().limit(limit)), each)
            .await?;
        Ok(meta.next.is_empty())
    }

    /// The object of this name, as it is now or as it was at a resourceVersion.
    pub async fn list_one(
        &self,
        collection: &Collection,
        name: &str,
        at: Option<u64>,
    ) -> Result<Option<String>, ApiError> {
        let mut params = ListParams::default().fields(&format!("metadata.name={name}"));
        if let Some(version) = at {
            params = params
                .at(&version.to_string())
                .matching(VersionMatch::Exact);
        }
        let mut found = None;
        self.page(&collection.list(&params), |json| {
            found = Some(json.to_owned())
        })
        .await?;
        Ok(found)
    }

    /// A resourceVersion that no write finished before now exceeds.
    pub async fn present_version(&self) -> Result<u64, ApiError> {
        let request = Collection::of(Kind::Work, "")
            .metadata_only(true)
            .list(&ListParams::default().limit(1));
        self.page(&request, |_| ()).await?.version()
    }

    /// A page that breaks off midway is not repeated, so that `each` never gets an object twice.
    async fn page(
        &self,
        request: &Request,
        mut each: impl FnMut(&str),
    ) -> Result<ListMeta, ApiError> {
        for failures in 1..=self.repeats {
            let mut has_begun = false;
            let page = self.page_once(request, |item| {
                has_begun = true;
                each(item);
            });
            match page.await {
                Err(error) if error.is_brief() && !has_begun => pause_after(&error, failures).await,
                outcome => return outcome,
            }
        }
        self.page_once(request, &mut each).await
    }

    async fn page_once(
        &self,
        request: &Request,
        mut each: impl FnMut(&str),
    ) -> Result<ListMeta, ApiError> {
        let mut body = self.open(request.clone(), PATIENCE).await?;
        let mut splitter = Splitter::default();
        while let Some(chunk) = next_chunk(&mut body, super::DEADLINE).await? {
            splitter.feed(&chunk, &mut each)?;
        }
        splitter.finish()
    }
}

/// Cuts the objects out of a list's only top-level array as its bytes arrive, and keeps the rest.
#[derive(Default)]
struct Splitter {
    depth: usize,
    in_items: bool,
    in_string: bool,
    escaped: bool,
    item: Vec<u8>,
    shell: Vec<u8>,
}

impl Splitter {
    fn feed(&mut self, chunk: &[u8], each: &mut impl FnMut(&str)) -> Result<(), ApiError> {
        let (mut at, mut start) = (0, 0);
        while at < chunk.len() {
            if self.in_string {
                at = self.skip_string(chunk, at);
                continue;
            }
            let byte = chunk[at];
            at += 1;
            match (byte, self.depth) {
                (b'"', _) => self.in_string = true,
                (b'[', 1) => {
                    self.shell.extend_from_slice(&chunk[start..at]);
                    (self.depth, self.in_items) = (2, true);
                }
                (b']', 2) if self.in_items => {
                    (self.depth, self.in_items, start) = (1, false, at - 1)
                }
                (b'{', 2) if self.in_items => (self.depth, start) = (3, at - 1),
                (b'}', 3) if self.in_items => {
                    self.item.extend_from_slice(&chunk[start..at]);
                    each(str::from_utf8(&self.item).map_err(|error| ApiError::transport(&error))?);
                    self.item.clear();
                    self.depth = 2;
                }
                (b'{' | b'[', _) => self.depth += 1,
                (b'}' | b']', _) => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        match (self.in_items, self.depth) {
            (false, _) => self.shell.extend_from_slice(&chunk[start..]),
            (true, 3..) => self.item.extend_from_slice(&chunk[start..]),
            (true, _) => {}
        }
        Ok(())
    }

    fn skip_string(&mut self, chunk: &[u8], at: usize) -> usize {
        if std::mem::take(&mut self.escaped) {
            return at + 1;
        }
        let Some(offset) = memchr::memchr2(b'"', b'\\', &chunk[at..]) else {
            return chunk.len();
        };
        self.escaped = chunk[at + offset] == b'\\';
        self.in_string = self.escaped;
        at + offset + 1
    }

    /// A list that was cut short must fail: what it lacks would count as deleted.
    fn finish(self) -> Result<ListMeta, ApiError> {
        let whole = str::from_utf8(&self.shell).ok().filter(|_| self.depth == 0);
        let meta = whole.and_then(|shell| peek_metadata(shell).ok());
        meta.ok_or_else(|| ApiError::Transport("a list was cut short, or is no list".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ITEMS: [&str; 3] = [r#"{"a":"}]\"\\","b":[{"c":[]}]}"#, "{}", r#"{"é":"{["}"#];

    fn split(list: &str, chunk_size: usize) -> (Vec<String>, Result<ListMeta, ApiError>) {
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        for chunk in list.as_bytes().chunks(chunk_size) {
            splitter
                .feed(chunk, &mut |item| items.push(item.to_owned()))
                .unwrap();
        }
        (items, splitter.finish())
    }

    #[test]
    fn items_come_whole_wherever_the_chunks_end() {
        let list = format!(
            r#"{{"items":[{}],"metadata":{{"continue":"[","resourceVersion":"7"}}}}"#,
            ITEMS.join(", ")
        );
        for chunk_size in 1..=list.len() {
            let (items, meta) = split(&list, chunk_size);
            assert_eq!(items, ITEMS);
            assert_eq!(
                meta.map(|meta| (meta.version().unwrap(), meta.next))
                    .unwrap(),
                (7, "[".into())
            );
        }
    }

    #[test]
    fn pages_grow_slowly_and_stay_small_once_an_object_was_large() {
        assert_eq!(
            [
                next_limit(20, 500),
                next_limit(250, 500),
                next_limit(250, 1 << 20)
            ],
            [40, 250, 16]
        );
    }

    #[test]
    fn a_list_cut_short_is_an_error() {
        let list = format!(
            r#"{{"metadata":{{"resourceVersion":"7"}},"items":[{}]}}"#,
            ITEMS[0]
        );
        for end in 0..list.len() {
            assert!(split(&list[..end], 5).1.is_err(), "{end}");
        }
    }
}
