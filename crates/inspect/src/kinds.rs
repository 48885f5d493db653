//! What is known of Kubernetes' own kinds without asking a server.

use workgen_core::ObjectId;

const BUILT_IN_GROUPS: &str = "apps autoscaling batch policy admissionregistration.k8s.io apiextensions.k8s.io \
    apiregistration.k8s.io certificates.k8s.io coordination.k8s.io discovery.k8s.io events.k8s.io \
    flowcontrol.apiserver.k8s.io networking.k8s.io node.k8s.io rbac.authorization.k8s.io resource.k8s.io \
    scheduling.k8s.io storage.k8s.io";

const CLUSTER_SCOPED: &str = "APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle \
    CSIDriver CSINode CustomResourceDefinition DeviceClass FlowSchema IngressClass IPAddress MutatingAdmissionPolicy \
    MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass \
    PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass ValidatingAdmissionPolicy \
    ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass";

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

/// `None` for a custom kind.
pub fn is_namespaced(id: &ObjectId) -> Option<bool> {
    is_built_in(id).then(|| position(CLUSTER_SCOPED, &id.kind).is_none())
}

pub fn snapshot_order(id: &ObjectId) -> impl Ord + use<> {
    (position(SNAPSHOT_ORDER, &id.kind).unwrap_or(usize::MAX), id.kind.clone(), id.namespace.clone(), id.name.clone())
}
