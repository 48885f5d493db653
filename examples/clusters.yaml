apiVersion: cluster.kubernetes-fleet.io/v1beta1
kind: MemberCluster
metadata:
  name: canary
  labels: {tier: canary, region: north}
spec:
  identity: {kind: User, name: canary}
---
apiVersion: cluster.kubernetes-fleet.io/v1beta1
kind: MemberCluster
metadata:
  name: north
  labels: {tier: live, region: north}
spec:
  identity: {kind: User, name: north}
---
apiVersion: cluster.kubernetes-fleet.io/v1beta1
kind: MemberCluster
metadata:
  name: south
  labels: {tier: live, region: south}
spec:
  identity: {kind: User, name: south}
