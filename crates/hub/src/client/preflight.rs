//! Checks at the start, so that a hub that can't be served gets one clear message and not a stream of retries.

use futures::future::try_join_all;
use k8s_openapi::{
    api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview},
    apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList},
};
use tracing::{info, warn};
use workgen_api::{CLUSTER_GROUP, Family, Kind, PLACEMENT_GROUP, VERSION};
use workgen_core::json::to_json;

use crate::{
    HubError, LEASE_NAME,
    client::{Api, ApiError, Collection, Request},
};

pub struct Preflight<'a> {
    pub api: &'a Api,
    pub url: &'a str,
}

struct Need<'a> {
    verb: &'static str,
    group: &'static str,
    resource: &'static str,
    subresource: &'static str,
    namespace: &'a str,
    name: &'static str,
    /// It may be granted namespace by namespace, where we can't check it, and its lack stops no other binding.
    optional: bool,
}

/// Those of our kinds that the hub serves.
pub async fn discover(api: &Api) -> Result<Vec<Kind>, ApiError> {
    let mut served = Vec::new();
    for group in [PLACEMENT_GROUP, CLUSTER_GROUP] {
        let listed = match api
            .call_for(Request::discovery(&format!("/apis/{group}/{VERSION}")))
            .await
        {
            Err(error) if error.code() == Some(404) => APIResourceList::default(),
            other => other?,
        };
        let resources = listed.resources.iter();
        served.extend(resources.filter_map(|r| {
            Kind::GENERATORS
                .into_iter()
                .find(|kind| r.name == kind.plural())
        }));
    }
    Ok(served)
}

impl Preflight<'_> {
    fn failed(&self, cause: ApiError) -> HubError {
        match cause.code() {
            Some(401) => HubError::Unauthorized(self.url.into()),
            _ => HubError::Unreachable {
                url: self.url.into(),
                cause,
            },
        }
    }

    pub async fn served_kinds(&self) -> Result<Vec<Kind>, HubError> {
        let served = discover(self.api)
            .await
            .map_err(|error| self.failed(error))?;
        let is_needed = |kind: &Kind| match kind {
            Kind::ResourceBinding | Kind::ResourceOverrideSnapshot => false,
            Kind::ResourceSnapshot => served.contains(&Kind::ResourceBinding),
            _ => true,
        };
        let (missing, spared): (Vec<_>, Vec<_>) = Kind::GENERATORS
            .into_iter()
            .filter(|kind| !served.contains(kind))
            .partition(is_needed);
        let names = |kinds: &[Kind]| {
            kinds
                .iter()
                .map(|kind| format!("{}.{}", kind.plural(), kind.group()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        if served.is_empty() && !self.serves_our_groups().await? {
            return Err(HubError::NoCrds);
        }
        if !missing.is_empty() {
            return Err(HubError::MissingCrds(names(&missing)));
        }
        if !spared.is_empty() {
            info!(
                "the hub lacks {}, so it is served without them until they are installed",
                names(&spared)
            );
        }
        Ok(served)
    }

    /// In any version.
    async fn serves_our_groups(&self) -> Result<bool, HubError> {
        let listed = self
            .api
            .call_for::<APIGroupList>(Request::discovery("/apis"))
            .await;
        let groups = listed.map_err(|error| self.failed(error))?.groups;
        Ok(groups
            .iter()
            .any(|group| group.name == PLACEMENT_GROUP || group.name == CLUSTER_GROUP))
    }

    pub async fn permissions(
        &self,
        served: &[Kind],
        writes: bool,
        lease_namespace: Option<&str>,
    ) -> Result<(), HubError> {
        let needs = needs(served, writes, lease_namespace);
        let allowed = match try_join_all(needs.iter().map(|need| self.is_allowed(need))).await {
            // A hub may withhold this review. A missing permission then shows when it is first used.
            Err(error) if error.code() == Some(403) => return Ok(()),
            other => other.map_err(|error| self.failed(error))?,
        };
        let lacking: Vec<_> = needs
            .iter()
            .zip(allowed)
            .filter(|(_, allowed)| !allowed)
            .map(|(need, _)| need)
            .collect();
        if lacking.iter().any(|need| !need.optional) {
            return Err(HubError::MissingPermissions(describe(&lacking)));
        }
        if !lacking.is_empty() {
            warn!(
                "missing permissions on the hub, unless they are granted by namespace: {}",
                describe(&lacking)
            );
        }
        Ok(())
    }

    async fn is_allowed(&self, need: &Need<'_>) -> Result<bool, ApiError> {
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes = Some(ResourceAttributes {
            verb: Some(need.verb.into()),
            group: Some(need.group.into()),
            resource: Some(need.resource.into()),
            subresource: Some(need.subresource.into()),
            namespace: Some(need.namespace.into()),
            name: Some(need.name.into()),
            ..Default::default()
        });
        let request =
            Collection::built_in::<SelfSubjectAccessReview>(None).create(to_json(&review));
        Ok(self
            .api
            .call_for::<SelfSubjectAccessReview>(request)
            .await?
            .status
            .is_some_and(|status| status.allowed))
    }
}

fn needs<'a>(served: &[Kind], writes: bool, lease_namespace: Option<&'a str>) -> Vec<Need<'a>> {
    let need = |verb, group, resource| Need {
        verb,
        group,
        resource,
        subresource: "",
        namespace: "",
        name: "",
        optional: false,
    };
    let mut needs = Vec::new();
    for &kind in served {
        let on_kind = |verb| need(verb, kind.group(), kind.plural());
        needs.extend((kind != Kind::MemberCluster).then(|| on_kind("get")));
        needs.extend(["list", "watch"].map(on_kind));
        if writes && kind.is_binding() {
            needs.extend([
                on_kind("update"),
                Need {
                    subresource: "status",
                    ..on_kind("update")
                },
            ]);
            let placements = Family::Placement.kind(kind.is_namespaced()).plural();
            needs.extend(["get", "list", "watch"].map(|verb| need(verb, kind.group(), placements)));
        }
        if writes && kind == Kind::Work {
            needs.extend(["create", "update", "delete"].map(|verb| Need {
                optional: true,
                ..on_kind(verb)
            }));
            needs.push(Need {
                optional: true,
                subresource: "status",
                ..on_kind("update")
            });
        }
    }
    needs.extend(writes.then(|| Need {
        optional: true,
        ..need("create", "events.k8s.io", "events")
    }));
    if let Some(namespace) = lease_namespace {
        let on_lease = |verb, name| Need {
            namespace,
            name,
            ..need(verb, "coordination.k8s.io", "leases")
        };
        needs.extend([
            on_lease("get", LEASE_NAME),
            on_lease("create", ""),
            on_lease("update", LEASE_NAME),
        ]);
    }
    needs
}

fn describe(needs: &[&Need]) -> String {
    let on_one = needs
        .chunk_by(|a, b| (a.resource, a.subresource) == (b.resource, b.subresource))
        .map(|needs| {
            let Need {
                resource,
                subresource,
                namespace,
                ..
            } = needs[0];
            let verbs: Vec<_> = needs.iter().map(|need| need.verb).collect();
            let subresource = if subresource.is_empty() {
                String::new()
            } else {
                format!("/{subresource}")
            };
            let namespace = if namespace.is_empty() {
                String::new()
            } else {
                format!(" in namespace {namespace}")
            };
            format!("{} {resource}{subresource}{namespace}", verbs.join(", "))
        });
    on_one.collect::<Vec<_>>().join("; ")
}
