//! Reads the objects that a placement selects on the hub, as KubeFleet would.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use workgen_api::{PlacementSpec, ResourceSelector, SelectionScope};
use workgen_core::{Key, ObjectId, json::text_at, selector};
use workgen_inspect::{
    facts::selected::{LiveObject, Selected, scope_of},
    kubefleet::{
        agent::AgentFlags,
        snapshot::{is_kind_never_placed, is_never_placed},
    },
};

use crate::{Reader, ServedKind};

const LISTS_AT_ONCE: usize = 8;

pub struct Selector<'a> {
    reader: &'a Reader,
    pub kinds: Vec<ServedKind>,
    agent_flags: AgentFlags,
}

/// As the hub has them, with what could not be read.
#[derive(Default)]
pub struct Found {
    pub objects: BTreeMap<ObjectId, Value>,
    pub unread: BTreeSet<ObjectId>,
}

pub fn type_in(kind: &ServedKind, namespace: &str) -> ObjectId {
    let ServedKind { group, version, kind, .. } = kind.clone();
    ObjectId { group, version, kind, namespace: namespace.into(), name: String::new() }
}

impl<'a> Selector<'a> {
    pub async fn new(reader: &'a Reader, agent_flags: Option<AgentFlags>) -> Result<Self> {
        Ok(Self { reader, kinds: reader.served_kinds().await?, agent_flags: agent_flags.unwrap_or_default() })
    }

    pub fn kind(&self, group: &str, version: &str, kind: &str) -> Option<&ServedKind> {
        self.kinds.iter().find(|served| (&*served.group, &*served.version, &*served.kind) == (group, version, kind))
    }

    /// Without its spec, the placement could not be read, and neither can its objects.
    pub async fn selected(&self, placement: &Key, spec: Option<&PlacementSpec>) -> Result<Selected> {
        let Some(spec) = spec else { return Ok(Selected::default()) };
        let Found { objects, unread } = self.find(placement, &spec.resource_selectors).await?;
        Ok(Selected { objects: objects.into_values().map(LiveObject::new).collect(), unread, unchanged_since: None })
    }

    pub async fn find(&self, placement: &Key, selectors: &[ResourceSelector]) -> Result<Found> {
        // Under this scope, the other selectors reach into the namespaces that one selects.
        let opens =
            |selector: &&ResourceSelector| scope_of(selector) == Some(SelectionScope::NamespaceWithResourceSelectors);
        let (mut found, mut opened) = (Found::default(), vec![placement.namespace().to_owned()]);
        for selector in selectors.iter().filter(opens).chain(selectors.iter().filter(|selector| !opens(selector))) {
            let kind = self.kind(&selector.group, &selector.version, &selector.kind);
            let Some(kind) = kind.filter(|kind| self.is_placed(kind)) else { continue };
            let namespaces = match kind.is_namespaced {
                true => opened.iter().filter(|namespace| !namespace.is_empty()).cloned().collect(),
                false => vec![String::new()],
            };
            for namespace in namespaces {
                let names = self.add_matches(&mut found, kind, &namespace, selector).await?;
                match scope_of(selector) {
                    Some(SelectionScope::NamespaceWithResourceSelectors) => opened.extend(names),
                    Some(SelectionScope::NamespaceWithResources) => {
                        for name in names {
                            self.add_contents(&mut found, &name).await?;
                        }
                    }
                    _ => {}
                }
            }
        }
        let services = found.objects.keys().filter(|id| id.group.is_empty() && id.kind == "Service");
        let services: HashSet<_> = services.map(|id| Key::new(&id.namespace, &id.name)).collect();
        found.objects.retain(|id, object| !is_never_placed(object, id, &services));
        Ok(found)
    }

    fn is_placed(&self, kind: &ServedKind) -> bool {
        let type_ = type_in(kind, "");
        !is_kind_never_placed(&type_) && !self.agent_flags.leaves_out(&type_)
    }

    /// Returns their names.
    async fn add_matches(
        &self,
        found: &mut Found,
        kind: &ServedKind,
        namespace: &str,
        selector: &ResourceSelector,
    ) -> Result<Vec<String>> {
        let mut objects = self.reader.objects(kind, namespace, &selector.name).await?;
        if let Some((objects, wanted)) = objects.as_mut().zip(selector.label_selector.as_ref()) {
            let labels =
                |object: &Value| serde_json::from_value(object["metadata"]["labels"].clone()).unwrap_or_default();
            objects.retain(|object| selector::matches(wanted, &labels(object)) == Ok(true));
        }
        let is_unread = objects.is_none();
        let names = found.add(kind, namespace, objects);
        // A user may read what is in a namespace, and yet not the Namespace.
        Ok(if is_unread && !selector.name.is_empty() { vec![selector.name.clone()] } else { names })
    }

    async fn add_contents(&self, found: &mut Found, namespace: &str) -> Result<()> {
        let kinds = self.kinds.iter().filter(|kind| kind.is_namespaced && kind.is_preferred && self.is_placed(kind));
        let list = async |kind| anyhow::Ok((kind, self.reader.objects(kind, namespace, "").await?));
        let mut lists = stream::iter(kinds).map(list).buffered(LISTS_AT_ONCE);
        while let Some((kind, objects)) = lists.try_next().await? {
            found.add(kind, namespace, objects);
        }
        Ok(())
    }
}

impl Found {
    /// Returns the names of those that are not being deleted, which alone are placed.
    fn add(&mut self, kind: &ServedKind, namespace: &str, objects: Option<Vec<Value>>) -> Vec<String> {
        let Some(mut objects) = objects else {
            self.unread.insert(type_in(kind, namespace));
            return Vec::new();
        };
        objects.retain(|object| object["metadata"]["deletionTimestamp"].is_null());
        let names = objects.iter().map(|object| text_at(object, "/metadata/name").to_owned()).collect();
        self.objects.extend(objects.into_iter().map(|object| (ObjectId::of(&object), object)));
        names
    }
}
