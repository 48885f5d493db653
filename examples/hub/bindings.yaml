# What KubeFleet's scheduler and rollout controller make of git/placement.yaml.
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceBinding
metadata:
  name: tickets-canary
  labels:
    kubernetes-fleet.io/parent-CRP: tickets
spec:
  state: Bound
  targetCluster: canary
  resourceSnapshotName: tickets-0-snapshot
  resourceOverrideSnapshots:
    - {name: sizing-0, namespace: tickets}
  schedulingPolicySnapshotName: tickets-0
  clusterDecision: {clusterName: canary, reason: PickAll, selected: true}
status:
  conditions:
    - type: RolloutStarted
      status: "True"
      reason: RolloutStarted
      message: ""
      observedGeneration: 1
      lastTransitionTime: "2026-01-01T00:00:00Z"
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceBinding
metadata:
  name: tickets-north
  labels:
    kubernetes-fleet.io/parent-CRP: tickets
spec:
  state: Bound
  targetCluster: north
  resourceSnapshotName: tickets-0-snapshot
  resourceOverrideSnapshots:
    - {name: sizing-0, namespace: tickets}
  schedulingPolicySnapshotName: tickets-0
  clusterDecision: {clusterName: north, reason: PickAll, selected: true}
status:
  conditions:
    - type: RolloutStarted
      status: "True"
      reason: RolloutStarted
      message: ""
      observedGeneration: 1
      lastTransitionTime: "2026-01-01T00:00:00Z"
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourceBinding
metadata:
  name: tickets-south
  labels:
    kubernetes-fleet.io/parent-CRP: tickets
spec:
  state: Bound
  targetCluster: south
  resourceSnapshotName: tickets-0-snapshot
  resourceOverrideSnapshots:
    - {name: sizing-0, namespace: tickets}
  schedulingPolicySnapshotName: tickets-0
  clusterDecision: {clusterName: south, reason: PickAll, selected: true}
status:
  conditions:
    - type: RolloutStarted
      status: "True"
      reason: RolloutStarted
      message: ""
      observedGeneration: 1
      lastTransitionTime: "2026-01-01T00:00:00Z"
