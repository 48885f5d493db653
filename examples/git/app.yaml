apiVersion: v1
kind: Namespace
metadata:
  name: tickets
---
apiVersion: apps/v1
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
---
# In an envelope, the quota reaches the members without taking effect on the hub.
apiVersion: placement.kubernetes-fleet.io/v1beta1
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
