//! Labels, annotations and names that other components read.

macro_rules! fleet_keys {
    ($($name:ident = $key:literal;)*) => { $(pub const $name: &str = concat!("kubernetes-fleet.io/", $key);)* };
}

fleet_keys! {
    FINALIZER = "work-cleanup";
    PLACEMENT = "parent-CRP";
    RESOURCE_INDEX = "resource-index";
    PART_COUNT = "number-of-resource-snapshots";
    SUBINDEX = "subindex-of-resource-snapshot";
    IS_LATEST = "is-latest-snapshot";
    PARENT_OVERRIDE = "parent-resource-override";
    CHANGE_DETECTED = "next-resource-snapshot-candidate-detection-time";
    MEMBER_NAME = "member-name";
    OWNER_NAME = "parent-resource-binding";
    OWNER_NAMESPACE = "parent-placement-namespace";
    ENVELOPE_KIND = "envelope-work";
    ENVELOPE_NAME = "envelope-name";
    ENVELOPE_NAMESPACE = "envelope-namespace";
    STAMP_INDEX = "parent-resource-snapshot-index";
    STAMP_SNAPSHOT = "parent-resource-snapshot-name";
    STAMP_CLUSTER_OVERRIDES = "parent-cluster-resource-override-snapshot-hash";
    STAMP_RESOURCE_OVERRIDES = "parent-resource-override-snapshot-hash";
}

/// On a manifest: consent to its being deleted and created anew, when it moves to the Work named (or `*`).
pub const ALLOW_RECREATE: &str = "fleet-workgen/allow-recreate";

/// On a manifest, as `"true"`: no member ever loses the object.
pub const KEEP: &str = "fleet-workgen/keep";
/// On a MemberCluster: why nothing may change there.
pub const HOLD: &str = "fleet-workgen/hold";
/// On a binding: the UID of its placement, whose deletion is to leave all objects on the members.
pub const ABANDON: &str = "fleet-workgen/abandon";
/// On a Work: hashes of objects that must outlast it, though no manifest of its own says so.
pub const SPARED: &str = "fleet-workgen/spared";
/// On a Work: how many of its objects KubeFleet's generator would put into another.
pub const DISPLACED: &str = "fleet-workgen/displaced";

/// On every Work of a binding with displaced objects: hashes of the objects whose home it is, and that other Works hold.
pub const ELSEWHERE: &str = "fleet-workgen/elsewhere";

/// On the Work that records a hand-over: the plan, as JSON.
pub const HAND_OVER: &str = "fleet-workgen/hand-over";

/// As the snapshot name on a Work: a person asks for the Work to be written again.
pub const REPAIR: &str = "repair";

/// On the controller's Lease: its settings, as JSON.
pub const SETTINGS: &str = "fleet-workgen/settings";

/// On the controller's Lease: what the leader has found out, as JSON.
pub const OBSERVATIONS: &str = "fleet-workgen/observations";

/// Who may run a command that writes in a namespace of KubeFleet's.
pub const GUARD_RAIL: &str = "KubeFleet's guard rail admits only ServiceAccounts, system:masters, kubeadm:cluster-admins \
                              and its whitelisted users";

pub const MEMBER_NAMESPACE_PREFIX: &str = "fleet-member-";

pub fn member_namespace(cluster: &str) -> String {
    format!("{MEMBER_NAMESPACE_PREFIX}{cluster}")
}

/// Starts each command in a message of the controller.
pub const KUBECTL_ON_THE_HUB: &str = "on the hub: kubectl";
