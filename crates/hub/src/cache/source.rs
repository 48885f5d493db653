use std::{collections::BTreeMap, sync::Arc};

use kube::api::ListParams;
use parking_lot::Mutex;
use workgen_api::Kind;
use workgen_core::Key;

use crate::client::{Api, ApiError, Collection};

/// A hub's objects as JSON, each with a UID and a numeric resourceVersion.
pub type Dump = BTreeMap<(Kind, Key), String>;

/// Where objects are read from.
pub enum Source {
    Live { api: Api, served: Mutex<Vec<Kind>> },
    Dump(Arc<Dump>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Read {
    Whole,
    Metadata,
}

impl Source {
    pub fn live(api: Api, served: Vec<Kind>) -> Self {
        Self::Live {
            api,
            served: Mutex::new(served),
        }
    }

    /// The kinds that are read live.
    pub fn served(&self) -> Vec<Kind> {
        match self {
            Self::Live { served, .. } => served.lock().clone(),
            Self::Dump(_) => Vec::new(),
        }
    }

    pub fn serve_too(&self, kinds: &[Kind]) {
        if let Self::Live { served, .. } = self {
            served.lock().extend(kinds);
        }
    }

    pub async fn get(&self, kind: Kind, key: &Key, read: Read) -> Result<Option<String>, ApiError> {
        match self {
            Self::Live { api, served } if served.lock().contains(&kind) => {
                let Some(collection) = Collection::holding(kind, key) else {
                    return Ok(None);
                };
                let collection = collection.metadata_only(read == Read::Metadata);
                // The chart's role may list MemberClusters, but not get one.
                if kind == Kind::MemberCluster {
                    return api.list_one(&collection, key.name(), None).await;
                }
                api.find(collection.get(key.name())).await
            }
            Self::Live { .. } => Ok(None),
            Self::Dump(objects) => Ok(objects.get(&(kind, key.clone())).cloned()),
        }
    }

    /// Lists a kind's metadata in one namespace, or in all if that is empty.
    pub async fn list(
        &self,
        kind: Kind,
        namespace: &str,
        params: ListParams,
        each: impl FnMut(&str),
    ) -> Result<(), ApiError> {
        match self {
            Self::Live { api, served } if served.lock().contains(&kind) => api
                .list_at(
                    &Collection::of(kind, namespace).metadata_only(true),
                    params,
                    false,
                    each,
                )
                .await
                .map(drop),
            // A dump is in the index whole.
            _ => Ok(()),
        }
    }
}
