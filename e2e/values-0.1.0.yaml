# The defaults of chart 0.1.0, which an upgrade with --reuse-values brings along.
mode: active
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
replicaCount: 2
onMismatch: report
rolloutGate: true
guardMoves: [Namespace, CustomResourceDefinition, PersistentVolume, PersistentVolumeClaim, StatefulSet]
maxWorkBytes: 1500000
concurrency: 16
qps: 250
burst: 1000
snapshotCacheBytes: 67108864
shadowGraceSeconds: 30
logFormat: json
logLevel: info
extraArgs: []
leaderElection:
  enabled: true
  namespace: ""
kubeconfig:
  secretName: ""
  key: kubeconfig
  context: ""
metrics:
  enabled: true
  host: ""
  port: 8080
probes:
  host: ""
  port: 8081
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    memory: 768Mi
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podDisruptionBudget:
  enabled: true
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
networkPolicy:
  enabled: false
  metricsFrom: []
  apiServerPorts: [443, 6443]
flowSchema:
  enabled: false
  priorityLevel: workload-high
crds:
  install: false
