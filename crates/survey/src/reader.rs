//! Lists what a command asks about, as far as the user may.

use std::collections::BTreeMap;

use futures::{Stream, StreamExt, stream::select_all};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, PartialObjectMeta};
use kube_runtime::{WatchStreamExt, watcher};
use parking_lot::Mutex;
use workgen_api::{CLUSTER_GROUP, Kind, Resource, VERSION, keys};
use workgen_core::{Key, ResolvedMode};
use workgen_hub::{
    HubError,
    client::{Api, ApiError, Class, Collection, hub_mode::HubModeReader, preflight::Preflight},
};

/// What a command asks about. All of it may be left open.
#[derive(Clone, Default)]
pub struct Scope {
    pub placement: Option<String>,
    /// That of a ResourcePlacement.
    pub namespace: Option<String>,
    pub cluster: Option<String>,
    /// A label selector for placements.
    pub labels: Option<String>,
}

/// A list that succeeded.
#[derive(Clone, PartialEq)]
struct Query {
    resource: Resource,
    namespace: String,
    params: ListParams,
}

pub struct Reader {
    pub(crate) api: Api,
    pub(crate) served: Vec<Kind>,
    scope: Scope,
    hub_mode: HubModeReader,
    queries: Mutex<Vec<Query>>,
    /// By kind, why it was not read, or not all of it.
    unread: Mutex<BTreeMap<&'static str, Unread>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unread {
    NotServed,
    Forbidden,
    OnlyIn(String),
}

impl Reader {
    pub async fn connect(config: kube::Config, scope: Scope) -> Result<Self, HubError> {
        let url = config.cluster_url.to_string();
        let api = Api::new(config, None, Default::default()).map_err(HubError::Client)?.repeating();
        let served = Preflight { api: &api, url: &url }.served_kinds().await?;
        Ok(Self {
            api,
            served,
            scope,
            hub_mode: HubModeReader::default(),
            queries: Mutex::default(),
            unread: Mutex::default(),
        })
    }

    /// `None` for a kind that has nothing in the scope.
    fn query(&self, resource: Resource) -> Option<Query> {
        let Scope { placement, namespace, .. } = &self.scope;
        let (mut labels, mut params) = (Vec::new(), ListParams::default());
        let is_shared = resource.family().contains("Override") || resource == Kind::MemberCluster.into();
        if resource == Resource::INTERNAL_MEMBER {
            return Some(Query { resource, namespace: String::new(), params });
        }
        match (resource.family(), placement) {
            _ if namespace.is_some() && !resource.is_namespaced() && !is_shared => return None,
            ("ResourcePlacement", Some(name)) => params = params.fields(&format!("metadata.name={name}")),
            ("ResourceBinding" | "ResourceSnapshot" | "SchedulingPolicySnapshot" | "Work", Some(name)) => {
                labels.push(format!("{}={name}", keys::PLACEMENT))
            }
            _ => {}
        }
        match (resource.family(), namespace) {
            ("Work", Some(namespace)) => labels.push(format!("{}={namespace}", keys::OWNER_NAMESPACE)),
            ("ResourcePlacement", _) => labels.extend(self.scope.labels.clone()),
            ("SchedulingPolicySnapshot", _) => labels.push(format!("{}!=false", keys::IS_LATEST)),
            _ => {}
        }
        params.label_selector = (!labels.is_empty()).then(|| labels.join(","));
        let namespace = namespace.clone().filter(|_| resource.is_namespaced() && resource != Kind::Work.into());
        Some(Query { resource, namespace: namespace.unwrap_or_default(), params })
    }

    /// Hands over each object in the scope. A kind that the hub lacks or withholds is noted, and is no error.
    pub async fn read(
        &self,
        resource: Resource,
        metadata_only: bool,
        mut each: impl FnMut(&str),
    ) -> Result<(), HubError> {
        let Some(mut query) = self.query(resource) else { return Ok(()) };
        // A user with rights in one namespace gets that one.
        let mut fallback = match resource.kind {
            "Work" => self.scope.cluster.as_deref().map(keys::member_namespace),
            "InternalMemberCluster" => None,
            _ => (resource.is_namespaced() && query.namespace.is_empty())
                .then(|| self.api.default_namespace().to_owned()),
        };
        let mut unread = None;
        loop {
            let collection = Collection::of(resource, &query.namespace).metadata_only(metadata_only);
            match (self.api.list_at(&collection, query.params.clone(), false, &mut each).await, fallback.take()) {
                (Ok(_), _) => {
                    let mut queries = self.queries.lock();
                    let is_new = !queries.contains(&query);
                    queries.extend(is_new.then_some(query));
                }
                (Err(error), Some(namespace)) if error.class() == Class::Forbidden => {
                    (unread, query.namespace) = (Some(Unread::OnlyIn(namespace.clone())), namespace);
                    continue;
                }
                (Err(error), None) if error.class() == Class::Forbidden => unread = Some(Unread::Forbidden),
                (Err(error), _)
                    if error.code() == Some(404) && !self.served.iter().any(|kind| resource == (*kind).into()) =>
                {
                    unread = Some(Unread::NotServed)
                }
                (Err(cause), _) => return Err(HubError::List { kind: resource.plural(), cause }),
            }
            self.unread.lock().extend(unread.map(|why| (resource.kind, why)));
            return Ok(());
        }
    }

    pub fn unread(&self) -> BTreeMap<&'static str, Unread> {
        self.unread.lock().clone()
    }

    /// False only if the hub says so.
    pub async fn may_have_namespace(&self, name: &str) -> bool {
        !matches!(self.api.find(Collection::at("Namespace", "/api/v1/namespaces".into()).get(name)).await, Ok(None))
    }

    /// With another stamp a Work is out of date, so the controller writes it again.
    pub async fn request_repair(&self, work: &Key) -> Result<(), ApiError> {
        let patch = serde_json::json!({"metadata": {"annotations": {keys::STAMP_SNAPSHOT: keys::REPAIR}}});
        self.api.call(Collection::of(Kind::Work, work.namespace()).merge_patch(work.name(), &patch)).await.map(drop)
    }

    /// The hub's envelope override mode.
    pub async fn envelope_mode(&self) -> Result<ResolvedMode, ApiError> {
        self.hub_mode.read(&self.api).await
    }

    /// Yields the kind of each change in what has been read so far, and once for each kind as its watch starts.
    pub fn changes(&self) -> Result<impl Stream<Item = Resource> + use<>, HubError> {
        let client = self.api.plain_client().map_err(HubError::Client)?;
        let watch = |Query { resource, namespace, params }: Query| {
            let kind = ApiResource::from_gvk_with_plural(
                &GroupVersionKind::gvk(resource.group(), VERSION, resource.kind),
                &resource.plural(),
            );
            let api: kube::Api<PartialObjectMeta<DynamicObject>> = match namespace.as_str() {
                "" => kube::Api::all_with(client.clone(), &kind),
                namespace => kube::Api::namespaced_with(client.clone(), namespace, &kind),
            };
            let config = watcher::Config {
                label_selector: params.label_selector,
                field_selector: params.field_selector,
                ..Default::default()
            };
            let is_change = |event: &watcher::Result<_>| {
                matches!(event, Ok(watcher::Event::Apply(_) | watcher::Event::Delete(_) | watcher::Event::InitDone))
            };
            watcher(api, config)
                .default_backoff()
                .filter(move |event| std::future::ready(is_change(event)))
                .map(move |_| resource)
                .boxed()
        };
        // Heartbeats come all the time, so they are left to whoever looks again by a timer.
        let queries = self.queries.lock().clone().into_iter().filter(|query| query.resource.group() != CLUSTER_GROUP);
        Ok(select_all(queries.map(watch)))
    }
}
