apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: orders
  namespace: tickets
  annotations:
    fleet-workgen/keep: "true"
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
