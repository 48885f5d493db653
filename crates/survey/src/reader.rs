//! Lists what a command asks about, as far as the user may.

use std::collections::BTreeMap;

use futures::stream::select_all;
use futures::{Stream, StreamExt};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, PartialObjectMeta};
use kube_runtime::{WatchStreamExt, watcher};
use parking_lot::Mutex;
use workgen_api::{CLUSTER_GROUP, Family, Kind, VERSION, keys};
use workgen_core::ResolvedMode;
use workgen_hub::HubError;
use workgen_hub::client::hub_mode::HubModeReader;
use workgen_hub::client::preflight::Preflight;
use workgen_hub::client::{Api, ApiError, Class, Collection};
use workgen_inspect::facts::unread::Unread;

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
    kind: Kind,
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
    unread: Mutex<BTreeMap<Kind, Unread>>,
}

impl Reader {
    pub async fn connect(config: kube::Config, scope: Scope) -> Result<Self, HubError> {
        let url = config.cluster_url.to_string();
        let api = Api::new(config, None, Default::default())
            .map_err(HubError::Client)?
            .repeating();
        let served = Preflight {
            api: &api,
            url: &url,
        }
        .served_kinds()
        .await?;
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
    fn query(&self, kind: Kind) -> Option<Query> {
        let Scope {
            placement,
            namespace,
            ..
        } = &self.scope;
        let family = kind.family();
        let is_shared = matches!(
            family,
            Family::Override | Family::OverrideSnapshot | Family::Member
        );
        if namespace.is_some() && !kind.is_namespaced() && !is_shared {
            return None;
        }
        let mut params = ListParams::default();
        let mut labels = Vec::new();
        match (family, placement) {
            (Family::Placement, Some(name)) => {
                params = params.fields(&format!("metadata.name={name}"))
            }
            (
                Family::Binding | Family::Snapshot | Family::PolicySnapshot | Family::Work,
                Some(name),
            ) => labels.push(format!("{}={name}", keys::PLACEMENT)),
            _ => {}
        }
        match (family, namespace) {
            (Family::Work, Some(namespace)) => {
                labels.push(format!("{}={namespace}", keys::OWNER_NAMESPACE))
            }
            (Family::Placement, _) => labels.extend(self.scope.labels.clone()),
            (Family::PolicySnapshot, _) => labels.push(format!("{}!=false", keys::IS_LATEST)),
            _ => {}
        }
        params.label_selector = (!labels.is_empty()).then(|| labels.join(","));
        let is_beside_placements =
            kind.is_namespaced() && !matches!(family, Family::Work | Family::InternalMember);
        let namespace = if is_beside_placements {
            namespace.clone()
        } else {
            None
        };
        Some(Query {
            kind,
            namespace: namespace.unwrap_or_default(),
            params,
        })
    }

    /// Hands over each object in the scope. A kind that the hub lacks or withholds is noted, and is no error.
    pub async fn read(
        &self,
        kind: Kind,
        metadata_only: bool,
        mut each: impl FnMut(&str),
    ) -> Result<(), HubError> {
        let Some(mut query) = self.query(kind) else {
            return Ok(());
        };
        // A user with rights in one namespace gets that one.
        let mut fallback = match kind {
            Kind::Work => self.scope.cluster.as_deref().map(keys::member_namespace),
            Kind::InternalMemberCluster => None,
            _ => (kind.is_namespaced() && query.namespace.is_empty())
                .then(|| self.api.default_namespace().to_owned()),
        };
        let mut unread = None;
        loop {
            let collection = Collection::of(kind, &query.namespace).metadata_only(metadata_only);
            match (
                self.api
                    .list_at(&collection, query.params.clone(), false, &mut each)
                    .await,
                fallback.take(),
            ) {
                (Ok(_), _) => {
                    let mut queries = self.queries.lock();
                    let is_new = !queries.contains(&query);
                    queries.extend(is_new.then_some(query));
                }
                (Err(error), Some(namespace)) if error.class() == Class::Forbidden => {
                    unread = Some(Unread::OnlyIn(namespace.clone()));
                    query.namespace = namespace;
                    continue;
                }
                (Err(error), None) if error.class() == Class::Forbidden => {
                    unread = Some(Unread::Forbidden)
                }
                (Err(error), _) if error.code() == Some(404) && !self.served.contains(&kind) => {
                    unread = Some(Unread::NotServed)
                }
                (Err(cause), _) => {
                    return Err(HubError::List {
                        kind: kind.plural().into(),
                        cause,
                    });
                }
            }
            self.unread.lock().extend(unread.map(|why| (kind, why)));
            return Ok(());
        }
    }

    pub fn unread(&self) -> BTreeMap<Kind, Unread> {
        self.unread.lock().clone()
    }

    /// False only if the hub says so.
    pub async fn may_have_namespace(&self, name: &str) -> bool {
        !matches!(
            self.api
                .find(Collection::at("Namespace", "/api/v1/namespaces".into()).get(name))
                .await,
            Ok(None)
        )
    }

    /// For a command that writes, which nothing in this crate does.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// The hub's envelope override mode.
    pub async fn envelope_mode(&self) -> Result<ResolvedMode, ApiError> {
        self.hub_mode.read(&self.api).await
    }

    /// Yields the kind of each change in what has been read so far, and once for each kind as its watch starts.
    pub fn changes(&self) -> Result<impl Stream<Item = Kind> + use<>, HubError> {
        let client = self.api.plain_client().map_err(HubError::Client)?;
        let watch = |Query {
                         kind,
                         namespace,
                         params,
                     }: Query| {
            let type_ = GroupVersionKind::gvk(kind.group(), VERSION, kind.name());
            let resource = ApiResource::from_gvk_with_plural(&type_, kind.plural());
            let api: kube::Api<PartialObjectMeta<DynamicObject>> = match namespace.as_str() {
                "" => kube::Api::all_with(client.clone(), &resource),
                namespace => kube::Api::namespaced_with(client.clone(), namespace, &resource),
            };
            let config = watcher::Config {
                label_selector: params.label_selector,
                field_selector: params.field_selector,
                ..Default::default()
            };
            let is_change = |event: &watcher::Result<_>| {
                matches!(
                    event,
                    Ok(watcher::Event::Apply(_)
                        | watcher::Event::Delete(_)
                        | watcher::Event::InitDone)
                )
            };
            watcher(api, config)
                .default_backoff()
                .filter(move |event| std::future::ready(is_change(event)))
                .map(move |_| kind)
                .boxed()
        };
        // Heartbeats come all the time, so they are left to whoever looks again by a timer.
        let queries = self
            .queries
            .lock()
            .clone()
            .into_iter()
            .filter(|query| query.kind.group() != CLUSTER_GROUP);
        Ok(select_all(queries.map(watch)))
    }
}
