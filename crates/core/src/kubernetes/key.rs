use std::{fmt, sync::Arc};

use workgen_api::{Kind, Metadata};

/// An object's namespace and name in one shared allocation. The namespace is empty at cluster scope.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(Arc<str>);

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, "/", name].concat().into())
    }

    pub fn of(metadata: &Metadata) -> Self {
        Self::new(&metadata.namespace, &metadata.name)
    }

    pub fn namespace(&self) -> &str {
        self.0
            .split_once('/')
            .map_or("", |(namespace, _)| namespace)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, name)| name)
    }

    pub fn is_namespaced(&self) -> bool {
        !self.0.starts_with('/')
    }

    pub fn binding_kind(&self) -> Kind {
        if self.is_namespaced() {
            Kind::ResourceBinding
        } else {
            Kind::ClusterResourceBinding
        }
    }

    pub fn snapshot_kind(&self) -> Kind {
        if self.is_namespaced() {
            Kind::ResourceSnapshot
        } else {
            Kind::ClusterResourceSnapshot
        }
    }

    pub fn override_kind(&self) -> Kind {
        if self.is_namespaced() {
            Kind::ResourceOverrideSnapshot
        } else {
            Kind::ClusterResourceOverrideSnapshot
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.strip_prefix('/').unwrap_or(&self.0))
    }
}
