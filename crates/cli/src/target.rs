//! The placement and the cluster that a command is about.

use anyhow::{Result, anyhow, bail, ensure};
use workgen_core::Key;
use workgen_core::validate::{is_label_value, is_name, is_namespace};
use workgen_inspect::facts::unread::Gaps;
use workgen_inspect::words::gaps::withheld;
use workgen_survey::Scope;

#[derive(clap::Args)]
pub struct TargetFlags {
    /// One placement, as NAME, crp/NAME, rp/NAME or NAMESPACE/NAME [default: all]
    placement: Option<String>,
    /// The namespace of a ResourcePlacement
    #[arg(short, long, value_name = "NAMESPACE")]
    namespace: Option<String>,
    /// Look in every namespace. That is the default when no placement is named
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only on this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
}

pub struct Target {
    pub scope: Scope,
    /// `None` if the placement may be of either kind.
    pub is_namespaced: Option<bool>,
}

impl TargetFlags {
    pub fn target(&self) -> Result<Target> {
        let (mut namespace, mut is_namespaced) = (
            self.namespace.as_deref(),
            (!self.all_namespaces).then_some(self.namespace.is_some()),
        );
        let mut name = self.placement.as_deref();
        if let Some((prefix, rest)) = name.and_then(|text| text.split_once('/')) {
            name = Some(rest);
            match prefix.to_lowercase().split('.').next().unwrap_or("") {
                "crp" | "clusterresourceplacement" | "clusterresourceplacements" => {
                    (namespace, is_namespaced) = (None, Some(false))
                }
                "rp" | "resourceplacement" | "resourceplacements" => is_namespaced = Some(true),
                _ => (namespace, is_namespaced) = (Some(prefix), Some(true)),
            }
        }
        ensure!(
            name.is_none_or(is_label_value),
            "{:?} can't be the name of a placement",
            name.unwrap_or("")
        );
        ensure!(
            namespace.is_none_or(is_namespace),
            "{:?} can't be the name of a namespace",
            namespace.unwrap_or("")
        );
        ensure!(
            self.cluster.as_deref().is_none_or(is_name),
            "there is no MemberCluster {:?}",
            self.cluster.as_deref().unwrap_or("")
        );
        let scope = Scope {
            placement: name.map(String::from),
            namespace: namespace.map(String::from),
            cluster: self.cluster.clone(),
            labels: None,
        };
        Ok(Target {
            scope,
            is_namespaced,
        })
    }
}

impl Target {
    pub fn includes(&self, placement: &Key) -> bool {
        let Scope {
            placement: name,
            namespace,
            ..
        } = &self.scope;
        namespace
            .as_ref()
            .is_none_or(|namespace| namespace == placement.namespace())
            && name.as_ref().is_none_or(|name| {
                name == placement.name()
                    && self
                        .is_namespaced
                        .is_none_or(|wanted| wanted == placement.is_namespaced())
            })
    }

    /// The one placement that is named. The error tells of missing permissions, which might explain it.
    pub fn pick<'a>(&self, known: impl Iterator<Item = &'a Key>, gaps: &Gaps) -> Result<Key> {
        self.find(known, gaps.sees_cluster_scope())
            .map_err(|error| match &withheld(gaps)[..] {
                [] => error,
                kinds => anyhow!("{error}. Not looked at: {}", kinds.join(", ")),
            })
    }

    /// A user who may see no cluster-scoped placement means a namespaced one.
    fn find<'a>(
        &self,
        known: impl Iterator<Item = &'a Key>,
        sees_cluster_scope: bool,
    ) -> Result<Key> {
        let name = self.scope.placement.as_deref().unwrap_or("");
        let key = Key::new(self.scope.namespace.as_deref().unwrap_or(""), name);
        let (fitting, others): (Vec<_>, Vec<_>) = known
            .filter(|other| other.name() == name)
            .partition(|other| self.includes(other));
        match (&fitting[..], &others[..]) {
            ([one], _) => Ok((*one).clone()),
            ([], [one]) if !sees_cluster_scope && self.scope.namespace.is_none() => {
                Ok((*one).clone())
            }
            ([first, second, ..], _) => {
                bail!(
                    "there are several placements of that name, such as {first} and {second}: choose with -n"
                )
            }
            (_, [other, ..]) if other.is_namespaced() => {
                bail!(
                    "there is no placement {key}, but there is one with -n {}",
                    other.namespace()
                )
            }
            (_, [_, ..]) => bail!(
                "there is no placement {key}, but there is a cluster-scoped one: leave out -n"
            ),
            _ if !sees_cluster_scope && !key.is_namespaced() => {
                bail!("there is no placement {key} that you may see; name its namespace with -n")
            }
            _ => bail!("there is no placement {key}"),
        }
    }
}
