use workgen_api::{Kind, VERSION};

use crate::client::ApiError;

#[derive(Debug, thiserror::Error)]
pub enum HubError {
    #[error("can't set up a client for the hub: {0}")]
    Client(String),
    #[error("can't reach the hub at {url}: {cause}")]
    Unreachable { url: String, cause: ApiError },
    #[error("the hub at {0} does not accept our credentials (401 Unauthorized)")]
    Unauthorized(String),
    #[error(
        "the hub has none of KubeFleet's CRDs. Install KubeFleet, or for a hub without it: fleet-workgen crds | \
         kubectl apply -f -"
    )]
    NoCrds,
    /// Our CRDs are not offered here: applied over KubeFleet's, they would stop `v1` being served.
    #[error(
        "the hub lacks the CRDs {0} in version {VERSION}. Install them from where its other KubeFleet CRDs came"
    )]
    MissingCrds(String),
    /// The one error that can come after the start. A restart then serves without the kind, or names it as missing.
    #[error("the hub no longer serves {}.{}, so its CRD has been removed", .0.plural(), .0.group())]
    KindGone(Kind),
    #[error("missing permissions on the hub: {0}. The chart's roles grant all that is needed")]
    MissingPermissions(String),
    #[error("can't list {kind}: {cause}")]
    List { kind: String, cause: ApiError },
    #[error(
        "fleet-workgen has a Lease in each of the namespaces {}, and nothing tells whose settings hold. Name one with \
         --leader-election-namespace",
        .0.join(" and ")
    )]
    SeveralLeases(Vec<String>),
}
