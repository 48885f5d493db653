# What KubeFleet makes of git/app.yaml, less the API server's defaults.
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceSnapshot
metadata:
  name: tickets-0-snapshot
  labels:
    kubernetes-fleet.io/parent-CRP: tickets
    kubernetes-fleet.io/resource-index: "0"
  annotations:
    kubernetes-fleet.io/number-of-resource-snapshots: "1"
spec:
  selectedResources:
    - apiVersion: v1
      kind: Namespace
      metadata:
        name: tickets
        labels: {kubernetes.io/metadata.name: tickets}
    - apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: box-office
        namespace: tickets
      spec:
        replicas: 1
        selector:
          matchLabels: {app: box-office}
        template:
          metadata:
            labels: {app: box-office}
          spec:
            containers:
              - name: server
                image: box-office:1.0
                env:
                  - {name: REGION, value: unset}
    - apiVersion: placement.kubernetes-fleet.io/v1beta1
      kind: ResourceEnvelope
      metadata:
        name: limits
        namespace: tickets
      data:
        quota.yaml:
          apiVersion: v1
          kind: ResourceQuota
          metadata: {name: pods, namespace: tickets}
          spec:
            hard: {pods: "20"}
