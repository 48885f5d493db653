use std::fmt;

pub const PLACEMENT_GROUP: &str = "placement.kubernetes-fleet.io";
pub const CLUSTER_GROUP: &str = "cluster.kubernetes-fleet.io";
pub const VERSION: &str = "v1beta1";

/// A kind, whatever its scope. Most of KubeFleet's kinds have a namespaced and a cluster-scoped twin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Family {
    Binding,
    Snapshot,
    OverrideSnapshot,
    Member,
    Work,
    Placement,
    PolicySnapshot,
    UpdateRun,
    Approval,
    Override,
    /// A member agent writes its heartbeats here, and the hub agent copies them to the MemberCluster.
    InternalMember,
}

#[derive(PartialEq, Eq)]
enum Scope {
    Cluster,
    Namespace,
}

macro_rules! kinds {
    ($($kind:ident: $plural:literal, $family:ident, $scope:ident;)*) => {
        /// The kinds of KubeFleet's that the controller or a command reads.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Kind { $($kind),* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => stringify!($kind)),* }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Self::$kind => $plural),* }
            }

            pub fn family(self) -> Family {
                match self { $(Self::$kind => Family::$family),* }
            }

            fn scope(self) -> Scope {
                match self { $(Self::$kind => Scope::$scope),* }
            }
        }
    };
}

// The generator's own kinds come first, since its index finds a kind's table by this position.
kinds! {
    ClusterResourceBinding: "clusterresourcebindings", Binding, Cluster;
    ResourceBinding: "resourcebindings", Binding, Namespace;
    ClusterResourceSnapshot: "clusterresourcesnapshots", Snapshot, Cluster;
    ResourceSnapshot: "resourcesnapshots", Snapshot, Namespace;
    ClusterResourceOverrideSnapshot: "clusterresourceoverridesnapshots", OverrideSnapshot, Cluster;
    ResourceOverrideSnapshot: "resourceoverridesnapshots", OverrideSnapshot, Namespace;
    MemberCluster: "memberclusters", Member, Cluster;
    Work: "works", Work, Namespace;
    ClusterResourcePlacement: "clusterresourceplacements", Placement, Cluster;
    ResourcePlacement: "resourceplacements", Placement, Namespace;
    ClusterSchedulingPolicySnapshot: "clusterschedulingpolicysnapshots", PolicySnapshot, Cluster;
    SchedulingPolicySnapshot: "schedulingpolicysnapshots", PolicySnapshot, Namespace;
    ClusterStagedUpdateRun: "clusterstagedupdateruns", UpdateRun, Cluster;
    StagedUpdateRun: "stagedupdateruns", UpdateRun, Namespace;
    ClusterApprovalRequest: "clusterapprovalrequests", Approval, Cluster;
    ApprovalRequest: "approvalrequests", Approval, Namespace;
    ClusterResourceOverride: "clusterresourceoverrides", Override, Cluster;
    ResourceOverride: "resourceoverrides", Override, Namespace;
    InternalMemberCluster: "internalmemberclusters", InternalMember, Namespace;
}

impl Kind {
    /// The kinds that the generator turns into Works and statuses.
    pub const GENERATORS: [Self; 8] = [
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
        Self::in_group(split_api_version(api_version).0, kind)
    }

    pub fn in_group(group: &str, kind: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|known| known.name() == kind && known.group() == group)
    }

    pub fn group(self) -> &'static str {
        match self.family() {
            Family::Member | Family::InternalMember => CLUSTER_GROUP,
            _ => PLACEMENT_GROUP,
        }
    }

    pub fn api_version(self) -> String {
        format!("{}/{VERSION}", self.group())
    }

    pub fn is_namespaced(self) -> bool {
        self.scope() == Scope::Namespace
    }

    pub fn is_binding(self) -> bool {
        self.family() == Family::Binding
    }

    pub fn is_generators(self) -> bool {
        Self::GENERATORS.contains(&self)
    }
}

impl Family {
    /// Its kind of this scope, or else its only one.
    pub fn kind(self, is_namespaced: bool) -> Kind {
        let kinds = Kind::ALL
            .iter()
            .copied()
            .filter(|kind| kind.family() == self);
        kinds
            .max_by_key(|kind| kind.is_namespaced() == is_namespaced)
            .unwrap_or(Kind::Work)
    }

    /// A family goes by the name of its namespaced kind, which is the shorter.
    pub fn name(self) -> &'static str {
        self.kind(true).name()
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
