//! Reads the objects that placements select on the hub, as KubeFleet would.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use workgen_api::{Metadata, PlacementSpec, ResourceSelector};
use workgen_core::{Key, ObjectId, json::text_at};
use workgen_hub::client::{ApiError, Class};
use workgen_inspect::facts::selected::{LiveObject, Selected};
use workgen_inspect::kubefleet::selection::{matches_labels, opened_namespace, takes_contents};
use workgen_inspect::kubefleet::{agent::Agent, snapshot::is_never_placed};

use crate::{Reader, ServedKind};

const LISTS_AT_ONCE: usize = 8;
/// From this many placements on, a kind is first listed for all namespaces at once. Most kinds are empty in most.
const LEAST_TO_SHARE_LISTS: usize = 3;
/// Such a list is given up at this many objects for each placement, so that a large hub costs no more than a small one.
const SHARED_OBJECTS_EACH: usize = 20;

/// A kind's objects as JSON, by namespace.
type SharedList = HashMap<String, Vec<String>>;

/// It sees the hub's kinds as they were when it was made.
pub struct Selector<'a> {
    reader: &'a Reader,
    pub kinds: Vec<ServedKind>,
    agent: Agent,
    placements: std::cell::Cell<usize>,
    /// `None` for a kind that has too many objects, or that the user may not list everywhere.
    shared: RefCell<HashMap<ObjectId, Option<Rc<SharedList>>>>,
}

/// As the hub has them, with what could not be read.
#[derive(Default)]
pub struct Found {
    pub objects: BTreeMap<ObjectId, Value>,
    pub unread: BTreeSet<ObjectId>,
}

impl<'a> Selector<'a> {
    pub async fn new(reader: &'a Reader, agent: Agent) -> Result<Self> {
        Ok(Self {
            reader,
            kinds: reader.served_kinds().await?,
            agent,
            placements: 1.into(),
            shared: RefCell::default(),
        })
    }

    /// Says for how many placements it will be asked.
    pub fn expect_placements(&self, placements: usize) {
        self.placements.set(placements);
    }

    pub fn kind(&self, group: &str, version: &str, kind: &str) -> Option<&ServedKind> {
        self.kinds.iter().find(|served| {
            served.group == group && served.version == version && served.kind == kind
        })
    }

    /// Without its spec, the placement could not be read, and neither can its objects.
    pub async fn selected(
        &self,
        placement: &Key,
        spec: Option<&PlacementSpec>,
    ) -> Result<Selected> {
        let Some(spec) = spec else {
            return Ok(Selected::default());
        };
        let Found { objects, unread } = self.find(placement, &spec.resource_selectors).await?;
        Ok(Selected {
            objects: objects.into_values().map(LiveObject::new).collect(),
            unread,
            unchanged_since: None,
        })
    }

    pub async fn find(&self, placement: &Key, selectors: &[ResourceSelector]) -> Result<Found> {
        let mut found = Found::default();
        let opened = opened_namespace(placement, selectors);
        for selector in selectors {
            let (kind, namespace) =
                match self.kind(&selector.group, &selector.version, &selector.kind) {
                    Some(kind) if !self.is_placed(kind) => continue,
                    Some(kind) if !kind.is_namespaced => (kind, ""),
                    Some(kind) if !opened.is_empty() => (kind, opened),
                    _ => continue,
                };
            let names = self
                .add_matches(&mut found, kind, namespace, selector)
                .await?;
            if takes_contents(selector) {
                for name in names {
                    self.add_contents(&mut found, &name).await?;
                }
            }
        }
        let services = found
            .objects
            .keys()
            .filter(|id| id.group.is_empty() && id.kind == "Service");
        let services: HashSet<_> = services
            .map(|id| Key::new(&id.namespace, &id.name))
            .collect();
        found
            .objects
            .retain(|id, object| !is_never_placed(object, id, &services));
        Ok(found)
    }

    fn is_placed(&self, kind: &ServedKind) -> bool {
        self.agent.places_kind(&kind.in_namespace(""))
    }

    /// Returns their names.
    async fn add_matches(
        &self,
        found: &mut Found,
        kind: &ServedKind,
        namespace: &str,
        selector: &ResourceSelector,
    ) -> Result<Vec<String>> {
        let mut objects = match selector.name.as_str() {
            "" => self.list(kind, namespace).await?,
            name => self.reader.objects(kind, namespace, name).await?,
        };
        let labels = |object: &Value| {
            serde_json::from_value(object["metadata"]["labels"].clone()).unwrap_or_default()
        };
        if let Some(objects) = &mut objects {
            objects.retain(|object| matches_labels(selector, &labels(object)) == Ok(true));
        }
        let is_unread = objects.is_none();
        let names = found.add(kind, namespace, objects);
        // A user may read what is in a namespace, and yet not the Namespace.
        Ok(if is_unread && !selector.name.is_empty() {
            vec![selector.name.clone()]
        } else {
            names
        })
    }

    async fn add_contents(&self, found: &mut Found, namespace: &str) -> Result<()> {
        let kinds = self
            .kinds
            .iter()
            .filter(|kind| kind.is_namespaced && kind.is_preferred && self.is_placed(kind));
        let list = async |kind| anyhow::Ok((kind, self.list(kind, namespace).await?));
        let mut lists = stream::iter(kinds).map(list).buffered(LISTS_AT_ONCE);
        while let Some((kind, objects)) = lists.try_next().await? {
            found.add(kind, namespace, objects);
        }
        Ok(())
    }

    /// `None` if the user may not list them.
    pub async fn list(
        &self,
        kind: &ServedKind,
        namespace: &str,
    ) -> Result<Option<Vec<Value>>, ApiError> {
        let Some(shared) = self.shared_list(kind).await? else {
            return self.reader.objects(kind, namespace, "").await;
        };
        Ok(Some(
            shared
                .get(namespace)
                .into_iter()
                .flatten()
                .filter_map(|json| kind.object(json))
                .collect(),
        ))
    }

    async fn shared_list(&self, kind: &ServedKind) -> Result<Option<Rc<SharedList>>, ApiError> {
        if self.placements.get() < LEAST_TO_SHARE_LISTS {
            return Ok(None);
        }
        let type_ = kind.in_namespace("");
        if let Some(known) = self.shared.borrow().get(&type_) {
            return Ok(known.clone());
        }
        let mut list = SharedList::new();
        let add = |json: &str| {
            list.entry(Metadata::of(json).unwrap_or_default().namespace)
                .or_default()
                .push(json.to_owned());
        };
        let limit = u32::try_from(self.placements.get() * SHARED_OBJECTS_EACH).unwrap_or(u32::MAX);
        let is_whole = match self
            .reader
            .api
            .list_up_to(&kind.collection(""), limit, add)
            .await
        {
            Err(error) if error.class() == Class::Forbidden || error.code() == Some(404) => false,
            listed => listed?,
        };
        let list = is_whole.then(|| Rc::new(list));
        self.shared.borrow_mut().insert(type_, list.clone());
        Ok(list)
    }
}

impl Found {
    /// Returns the names of those that are not being deleted, which alone are placed.
    fn add(
        &mut self,
        kind: &ServedKind,
        namespace: &str,
        objects: Option<Vec<Value>>,
    ) -> Vec<String> {
        let Some(mut objects) = objects else {
            self.unread.insert(kind.in_namespace(namespace));
            return Vec::new();
        };
        objects.retain(|object| object["metadata"]["deletionTimestamp"].is_null());
        let names = objects
            .iter()
            .map(|object| text_at(object, "/metadata/name").to_owned())
            .collect();
        self.objects.extend(
            objects
                .into_iter()
                .map(|object| (ObjectId::of(&object), object)),
        );
        names
    }
}
