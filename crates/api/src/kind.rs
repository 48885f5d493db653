use std::fmt;

pub const PLACEMENT_GROUP: &str = "placement.kubernetes-fleet.io";
pub const CLUSTER_GROUP: &str = "cluster.kubernetes-fleet.io";
pub const VERSION: &str = "v1beta1";

/// The kinds that the generator works with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    ClusterResourceBinding,
    ResourceBinding,
    ClusterResourceSnapshot,
    ResourceSnapshot,
    ClusterResourceOverrideSnapshot,
    ResourceOverrideSnapshot,
    MemberCluster,
    Work,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::ClusterResourceBinding,
        Self::ResourceBinding,
        Self::ClusterResourceSnapshot,
        Self::ResourceSnapshot,
        Self::ClusterResourceOverrideSnapshot,
        Self::ResourceOverrideSnapshot,
        Self::MemberCluster,
        Self::Work,
    ];

    /// The kind of an object, in any version.
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        let (group, _) = split_api_version(api_version);
        Self::ALL.into_iter().find(|known| known.name() == kind && known.group() == group)
    }

    pub fn name(self) -> &'static str {
        self.names().0
    }

    pub fn plural(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::ClusterResourceBinding => ("ClusterResourceBinding", "clusterresourcebindings"),
            Self::ResourceBinding => ("ResourceBinding", "resourcebindings"),
            Self::ClusterResourceSnapshot => ("ClusterResourceSnapshot", "clusterresourcesnapshots"),
            Self::ResourceSnapshot => ("ResourceSnapshot", "resourcesnapshots"),
            Self::ClusterResourceOverrideSnapshot => {
                ("ClusterResourceOverrideSnapshot", "clusterresourceoverridesnapshots")
            }
            Self::ResourceOverrideSnapshot => ("ResourceOverrideSnapshot", "resourceoverridesnapshots"),
            Self::MemberCluster => ("MemberCluster", "memberclusters"),
            Self::Work => ("Work", "works"),
        }
    }

    pub fn group(self) -> &'static str {
        if self == Self::MemberCluster { CLUSTER_GROUP } else { PLACEMENT_GROUP }
    }

    pub fn api_version(self) -> String {
        format!("{}/{VERSION}", self.group())
    }

    pub fn is_namespaced(self) -> bool {
        matches!(self, Self::ResourceBinding | Self::ResourceSnapshot | Self::ResourceOverrideSnapshot | Self::Work)
    }

    pub fn is_binding(self) -> bool {
        matches!(self, Self::ClusterResourceBinding | Self::ResourceBinding)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Splits `apps/v1` into group and version. The core group is `""`.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Any kind of KubeFleet's that the commands read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    pub kind: &'static str,
}

impl Resource {
    /// The kinds around a binding that the generator itself never reads, each followed by its namespaced twin.
    pub const RELATED: [Self; 10] = [
        Self { kind: "ClusterResourcePlacement" },
        Self { kind: "ResourcePlacement" },
        Self { kind: "ClusterSchedulingPolicySnapshot" },
        Self { kind: "SchedulingPolicySnapshot" },
        Self { kind: "ClusterStagedUpdateRun" },
        Self { kind: "StagedUpdateRun" },
        Self { kind: "ClusterApprovalRequest" },
        Self { kind: "ApprovalRequest" },
        Self { kind: "ClusterResourceOverride" },
        Self { kind: "ResourceOverride" },
    ];

    /// A member agent writes its heartbeats here, and the hub agent copies them to the MemberCluster.
    pub const INTERNAL_MEMBER: Self = Self { kind: "InternalMemberCluster" };

    pub fn all() -> impl Iterator<Item = Self> {
        [Self::INTERNAL_MEMBER].into_iter().chain(Self::RELATED).chain(Kind::ALL.map(Self::from))
    }

    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        Self::all().find(|known| known.kind == kind && known.group() == split_api_version(api_version).0)
    }

    /// The kind without the `Cluster` that tells it from its namespaced twin.
    pub fn family(self) -> &'static str {
        self.kind.strip_prefix("Cluster").unwrap_or(self.kind)
    }

    pub fn group(self) -> &'static str {
        if self.kind.ends_with("MemberCluster") { CLUSTER_GROUP } else { PLACEMENT_GROUP }
    }

    pub fn plural(self) -> String {
        self.kind.to_lowercase() + "s"
    }

    pub fn is_namespaced(self) -> bool {
        self == Self::INTERNAL_MEMBER || !self.kind.contains("Cluster")
    }
}

impl From<Kind> for Resource {
    fn from(kind: Kind) -> Self {
        Self { kind: kind.name() }
    }
}
