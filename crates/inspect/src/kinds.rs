//! What is known of Kubernetes' own kinds without asking a server.

use workgen_core::ObjectId;

use crate::words::text::did_you_mean;

const BUILT_IN_GROUPS: &str = "apps autoscaling batch policy admissionregistration.k8s.io apiextensions.k8s.io \
    apiregistration.k8s.io certificates.k8s.io coordination.k8s.io discovery.k8s.io events.k8s.io \
    flowcontrol.apiserver.k8s.io networking.k8s.io node.k8s.io rbac.authorization.k8s.io resource.k8s.io \
    scheduling.k8s.io storage.k8s.io";

const CLUSTER_SCOPED: &str = "APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle \
    CSIDriver CSINode CustomResourceDefinition DeviceClass FlowSchema IngressClass IPAddress MutatingAdmissionPolicy \
    MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass \
    PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass ValidatingAdmissionPolicy \
    ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass";

/// Groups whose kinds are all listed here or above, in the versions that every hub serves.
const SETTLED_GROUPS: &str =
    "apps autoscaling batch policy rbac.authorization.k8s.io networking.k8s.io";

const NAMESPACED: &str = "ConfigMap ControllerRevision CronJob DaemonSet Deployment Endpoints Event \
    HorizontalPodAutoscaler Ingress Job LimitRange NetworkPolicy PersistentVolumeClaim Pod PodDisruptionBudget \
    PodTemplate ReplicaSet ReplicationController ResourceQuota Role RoleBinding Secret Service ServiceAccount StatefulSet";

/// The order of kinds in a snapshot. All others follow, by name.
const SNAPSHOT_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget \
    ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition \
    ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet Deployment \
    HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration \
    ValidatingWebhookConfiguration";

fn position(list: &str, word: &str) -> Option<usize> {
    list.split(' ').position(|listed| listed == word)
}

pub fn is_built_in(id: &ObjectId) -> bool {
    id.group.is_empty() || position(BUILT_IN_GROUPS, &id.group).is_some()
}

/// Why no hub serves this kind in this version, if that is certain.
pub fn why_unserved(id: &ObjectId) -> Option<String> {
    let ObjectId {
        group,
        version,
        kind,
        ..
    } = id;
    let is_settled = group.is_empty() || position(SETTLED_GROUPS, group).is_some();
    let served: &[&str] = if group == "autoscaling" {
        &["v2", "v1"]
    } else {
        &["v1"]
    };
    let known = || NAMESPACED.split(' ').chain(CLUSTER_SCOPED.split(' '));
    match group.as_str() {
        "extensions" => Some("Kubernetes no longer serves the group extensions".into()),
        "core" => Some("the core group is spelt \"\"".into()),
        _ if !is_settled => None,
        _ if !known().any(|known| known == kind) => Some(format!(
            "Kubernetes has no kind {kind}{}",
            did_you_mean(kind, known())
        )),
        _ if !served.contains(&version.as_str()) => Some(format!(
            "Kubernetes serves {kind} in {}, and not in {version}",
            served[0]
        )),
        _ => None,
    }
}

/// Whether Kubernetes has a kind of this name, in any group.
pub fn is_built_in_name(kind: &str) -> bool {
    position(NAMESPACED, kind)
        .or(position(CLUSTER_SCOPED, kind))
        .is_some()
}

/// `None` for a custom kind.
pub fn is_namespaced(id: &ObjectId) -> Option<bool> {
    is_built_in(id).then(|| position(CLUSTER_SCOPED, &id.kind).is_none())
}

pub fn snapshot_order(id: &ObjectId) -> impl Ord + use<> {
    (
        position(SNAPSHOT_ORDER, &id.kind).unwrap_or(usize::MAX),
        id.kind.clone(),
        id.namespace.clone(),
        id.name.clone(),
    )
}
