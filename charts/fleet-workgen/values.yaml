# active writes Works and binding statuses. shadow only compares, for a hub that still runs KubeFleet's generator.
mode: active

image:
  # Required: no image is published. `just image REPOSITORY` builds and pushes one.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicaCount: 2

# Each is the `fleet-workgen run` flag of that name.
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
  # Without it there can be only one replica.
  enabled: true
  # The release's namespace if empty.
  namespace: ""

# Serves another cluster than the one that the pods run in. The chart's roles must then be created there.
kubeconfig:
  secretName: ""
  key: kubeconfig
  context: ""

# An empty host is every interface.
metrics:
  enabled: true
  host: ""
  port: 8080
probes:
  host: ""
  port: 8081

# The request covers 20,000 bindings and the limit 100,000: see docs/performance.md.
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
  # Who may scrape the metrics, as NetworkPolicy peers. Anyone if empty.
  metricsFrom: []
  # The API server's ports, after any translation by its Service.
  apiServerPorts: [443, 6443]
flowSchema:
  enabled: false
  priorityLevel: workload-high

crds:
  # Only for a hub without KubeFleet, whose chart owns them otherwise. They are kept at uninstall.
  install: false
