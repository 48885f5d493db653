use std::collections::BTreeMap;

use workgen_api::{Kind, Metadata};
use workgen_core::Key;

use crate::client::{Api, ApiError, Collection, Selection};

/// A hub's objects as JSON, each with a UID and a numeric resourceVersion.
pub type Dump = BTreeMap<(Kind, Key), String>;

/// Where objects are read from.
pub enum Source {
    Live { api: Api, served: Vec<Kind> },
    Dump(Dump),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Read {
    Whole,
    Metadata,
}

impl Source {
    pub async fn get(&self, kind: Kind, key: &Key, read: Read) -> Result<Option<String>, ApiError> {
        match self {
            Self::Live { api, served } if served.contains(&kind) => {
                let Some(collection) = Collection::holding(kind, key) else { return Ok(None) };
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

    pub async fn list(&self, selection: Selection<'_>, each: impl FnMut(&str)) -> Result<(), ApiError> {
        match self {
            Self::Live { api, served } if served.contains(&selection.kind) => api.list(selection, each).await.map(drop),
            Self::Live { .. } => Ok(()),
            Self::Dump(objects) => {
                let in_scope = |(kind, key): &(Kind, Key)| {
                    *kind == selection.kind
                        && (selection.namespace.is_empty() || key.namespace() == selection.namespace)
                };
                let has_label = |json: &&str| {
                    selection.label.is_none_or(|(key, value)| {
                        Metadata::of(json).is_ok_and(|metadata| metadata.labels.get(key).is_some_and(|v| v == value))
                    })
                };
                let listed = objects.iter().filter(|(id, _)| in_scope(id)).map(|(_, json)| json.as_str());
                listed.filter(has_label).for_each(each);
                Ok(())
            }
        }
    }
}
