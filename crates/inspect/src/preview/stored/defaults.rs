//! The API server's defaults, by the name of the type that has them.

use serde_json::{Value, json};
use workgen_core::json::text_at;

use crate::preview::versions::cpu_metric;

/// Adds each field that is absent.
pub(super) fn fill(value: &mut Value, defaults: Value) {
    let (Value::Object(fields), Value::Object(defaults)) = (value, defaults) else {
        return;
    };
    for (name, default) in defaults {
        fields.entry(name).or_insert(default);
    }
}

pub(super) fn apply(type_: &str, value: &mut Value) {
    fill(value, fixed(type_));
    fill(value, dependent(type_, value));
    match type_ {
        "Job" => job(value),
        "DaemonSet" => fill_at(
            value,
            &["metadata", "annotations"],
            json!({"deprecated.daemonset.template.generation": "1"}),
        ),
        "StatefulSetSpec" => {
            let templates = value
                .get_mut("volumeClaimTemplates")
                .and_then(Value::as_array_mut);
            let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {"phase": "Pending"}});
            templates
                .into_iter()
                .flatten()
                .for_each(|template| fill(template, claim.clone()));
        }
        "HorizontalPodAutoscalerBehavior" => {
            let policy = |type_, value| json!({"type": type_, "value": value, "periodSeconds": 15});
            let up = [policy("Pods", 4), policy("Percent", 100)];
            fill_at(
                value,
                &["scaleUp"],
                json!({"stabilizationWindowSeconds": 0, "selectPolicy": "Max", "policies": up}),
            );
            fill_at(
                value,
                &["scaleDown"],
                json!({"selectPolicy": "Max", "policies": [policy("Percent", 100)]}),
            );
        }
        "LimitRangeItem" if value["type"] == "Container" => {
            for (to, from) in [
                ("default", "max"),
                ("defaultRequest", "default"),
                ("defaultRequest", "min"),
            ] {
                value
                    .get(from)
                    .cloned()
                    .into_iter()
                    .for_each(|amounts| fill_at(value, &[to], amounts));
            }
        }
        _ => {}
    }
}

/// Fills the map at this path, which it makes if need be.
fn fill_at(value: &mut Value, path: &[&str], defaults: Value) {
    match (path.split_first(), value) {
        (None, value) => fill(value, defaults),
        (Some((name, rest)), Value::Object(fields)) => {
            fill_at(fields.entry(*name).or_insert(json!({})), rest, defaults)
        }
        _ => {}
    }
}

fn fixed(type_: &str) -> Value {
    match type_ {
        "Namespace" | "ResourceQuota" | "NetworkPolicy" | "IngressClass" => json!({"spec": {}}),
        "NamespaceSpec" => json!({"finalizers": ["kubernetes"]}),
        "Secret" => json!({"type": "Opaque"}),
        "ServiceSpec" => json!({"type": "ClusterIP", "sessionAffinity": "None"}),
        "ContainerPort" | "ServicePort" | "NetworkPolicyPort" => json!({"protocol": "TCP"}),
        "PersistentVolumeSpec" => {
            json!({"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"})
        }
        "PersistentVolumeClaimSpec" => json!({"volumeMode": "Filesystem"}),
        "PodTemplateSpec" | "JobTemplateSpec" | "PersistentVolumeClaimTemplate" => {
            json!({"metadata": {}})
        }
        "PodSpec" => json!({
            "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
            "securityContext": {}, "terminationGracePeriodSeconds": 30,
        }),
        "Container" => {
            json!({"resources": {}, "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"})
        }
        "Probe" => {
            json!({"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3})
        }
        "HTTPGetAction" => json!({"path": "/", "scheme": "HTTP"}),
        "GRPCAction" => json!({"service": ""}),
        "ObjectFieldSelector" => json!({"apiVersion": "v1"}),
        "ResourceFieldSelector" => json!({"divisor": "0"}),
        "SecretVolumeSource"
        | "ConfigMapVolumeSource"
        | "DownwardAPIVolumeSource"
        | "ProjectedVolumeSource" => {
            json!({"defaultMode": 0o644})
        }
        "ServiceAccountTokenProjection" => json!({"expirationSeconds": 3600}),
        "HostPathVolumeSource" => json!({"type": ""}),
        "DeploymentSpec" => {
            json!({"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600, "strategy": {}})
        }
        "DeploymentStrategy" | "DaemonSetUpdateStrategy" => json!({"type": "RollingUpdate"}),
        "RollingUpdateDeployment" => json!({"maxSurge": "25%", "maxUnavailable": "25%"}),
        "DaemonSetSpec" => json!({"revisionHistoryLimit": 10, "updateStrategy": {}}),
        "RollingUpdateDaemonSet" => json!({"maxSurge": 0, "maxUnavailable": 1}),
        "ReplicaSetSpec" => json!({"replicas": 1}),
        "StatefulSetSpec" => json!({
            "replicas": 1, "revisionHistoryLimit": 10, "podManagementPolicy": "OrderedReady", "serviceName": "",
            "updateStrategy": {}, "persistentVolumeClaimRetentionPolicy": {},
        }),
        "RollingUpdateStatefulSetStrategy" => json!({"partition": 0}),
        "StatefulSetPersistentVolumeClaimRetentionPolicy" => {
            json!({"whenDeleted": "Retain", "whenScaled": "Retain"})
        }
        "PodFailurePolicyOnPodConditionsPattern" => json!({"status": "True"}),
        "CronJobSpec" => {
            json!({"concurrencyPolicy": "Allow", "suspend": false, "successfulJobsHistoryLimit": 3, "failedJobsHistoryLimit": 1})
        }
        "HorizontalPodAutoscalerSpec" => {
            json!({"minReplicas": 1, "metrics": [cpu_metric(80.into())]})
        }
        "Role" | "ClusterRole" => json!({"rules": null}),
        "RoleRef" => json!({"apiGroup": RBAC}),
        "PriorityClass" => json!({"preemptionPolicy": "PreemptLowerPriority"}),
        "StorageClass" => json!({"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"}),
        "IngressClassParametersReference" => json!({"scope": "Cluster"}),
        "MutatingWebhook" | "ValidatingWebhook" => json!({
            "failurePolicy": "Fail", "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {},
            "timeoutSeconds": 10,
        }),
        "RuleWithOperations" => json!({"scope": "*"}),
        "ServiceReference" => json!({"port": 443}),
        _ => Value::Null,
    }
}

const RBAC: &str = "rbac.authorization.k8s.io";

/// Those that other fields decide.
fn dependent(type_: &str, value: &Value) -> Value {
    match type_ {
        "Container" => {
            let image = text_at(value, "/image");
            let (name, digest) = image
                .split_once('@')
                .map_or((image, None), |(name, digest)| (name, Some(digest)));
            let tag = name
                .rsplit('/')
                .next()
                .and_then(|last| last.split_once(':'))
                .map(|(_, tag)| tag);
            let is_latest =
                tag.map_or(digest.is_none() && !image.is_empty(), |tag| tag == "latest");
            json!({"imagePullPolicy": if is_latest { "Always" } else { "IfNotPresent" }})
        }
        "PodSpec" => (value
            .get("serviceAccountName")
            .or(value.get("serviceAccount")))
        .map_or(
            Value::Null,
            |name| json!({"serviceAccount": name, "serviceAccountName": name}),
        ),
        "Volume" if value.as_object().is_some_and(|fields| fields.len() == 1) => {
            json!({"emptyDir": {}})
        }
        "DeploymentStrategy" | "DaemonSetUpdateStrategy" if value["type"] == "RollingUpdate" => {
            json!({"rollingUpdate": {}})
        }
        "StatefulSetUpdateStrategy" if value.get("type").is_none() => {
            json!({"type": "RollingUpdate", "rollingUpdate": {}})
        }
        "ServiceSpec" => service(value),
        "ServicePort" => json!({"targetPort": value["port"]}),
        "NetworkPolicySpec" => {
            let types = if value.get("egress").is_some() {
                json!(["Ingress", "Egress"])
            } else {
                json!(["Ingress"])
            };
            json!({"podSelector": {}, "policyTypes": types})
        }
        "Subject" if value["kind"] != "ServiceAccount" => json!({"apiGroup": RBAC}),
        "MutatingWebhook" => json!({"reinvocationPolicy": "Never"}),
        _ => Value::Null,
    }
}

/// On a hub with IPv4 alone.
fn service(spec: &Value) -> Value {
    let (type_, has) = (text_at(spec, "/type"), |name| spec.get(name).is_some());
    let is_unbacked = spec["clusterIP"] == "None" && !has("selector");
    let is_external =
        ["NodePort", "LoadBalancer"].contains(&type_) || type_ == "ClusterIP" && has("externalIPs");
    let defaults = [
        (
            is_unbacked,
            json!({"ipFamilyPolicy": "RequireDualStack", "ipFamilies": ["IPv4", "IPv6"]}),
        ),
        (
            type_ != "ExternalName",
            json!({"internalTrafficPolicy": "Cluster", "ipFamilyPolicy": "SingleStack", "ipFamilies": ["IPv4"]}),
        ),
        (spec["clusterIP"] == "None", json!({"clusterIPs": ["None"]})),
        (is_external, json!({"externalTrafficPolicy": "Cluster"})),
        (
            type_ == "LoadBalancer",
            json!({"allocateLoadBalancerNodePorts": true}),
        ),
        (
            spec["sessionAffinity"] == "ClientIP",
            json!({"sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 10800}}}),
        ),
    ];
    let mut all = json!({});
    defaults
        .into_iter()
        .filter(|(applies, _)| *applies)
        .for_each(|(_, defaults)| fill(&mut all, defaults));
    all
}

/// A CronJob's template gets none of these. The labels that hold the Job's UID are left out, as no file can know it.
fn job(job: &mut Value) {
    let (spec, name) = (job["spec"].clone(), job["metadata"]["name"].clone());
    let has = |name| spec.get(name).is_some();
    let defaults = json!({
        "parallelism": 1, "completionMode": "NonIndexed", "suspend": false, "manualSelector": false,
        "backoffLimit": if has("backoffLimitPerIndex") { i32::MAX } else { 6 },
        "podReplacementPolicy": if has("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" },
    });
    fill_at(job, &["spec"], defaults);
    if !has("parallelism") {
        fill_at(job, &["spec"], json!({"completions": 1}));
    }
    if spec["manualSelector"] != true {
        fill_at(job, &["spec", "selector"], json!({"matchLabels": {}}));
        let names = json!({"job-name": name, "batch.kubernetes.io/job-name": name});
        fill_at(job, &["spec", "template", "metadata", "labels"], names);
    }
    let labels = job.pointer("/spec/template/metadata/labels").cloned();
    labels
        .into_iter()
        .for_each(|labels| fill_at(job, &["metadata"], json!({"labels": labels})));
}
