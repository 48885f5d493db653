# active writes Works and binding statuses. shadow only compares them with what KubeFleet's generator writes.
mode: active

# In active mode, admission policies stop the writes of the generator in KubeFleet's hub agent: see docs/adopting.md.
fence:
  enabled: true
  # It stops every ServiceAccount but ours and those of kube-system. Name a hub agent here that is none of those.
  users: []
  # Users that may still write Works and binding statuses, such as system:serviceaccount:velero:velero.
  exempt: []
  # A webhook in our pods that puts the fenced generator to sleep. Without it, that generator retries for ever.
  pause:
    enabled: true
    # Where the pods listen. An empty host is every interface.
    host: ""
    port: 9443
    # Where the API server calls it, if not at the chart's Service: for pods in another cluster.
    url: ""
    # The chart makes the certificate, and keeps it over upgrades, unless one of these two is set.
    certManager:
      enabled: false
      # A self-signed Issuer of the chart's if empty.
      issuerRef: {}
    # A kubernetes.io/tls Secret of yours, for <name>-pause.<namespace>.svc or the host in the URL.
    secretName: ""
    # Its CA, as PEM. If empty, the Secret's ca.crt.
    caBundle: ""

# Pins what overrides see of an envelope: entries, or wrapper as in KubeFleet up to v0.3.1. If empty, the hub tells.
envelopeOverrides: ""

image:
  # A release's chart has it filled in. Otherwise `just image REPOSITORY` builds and pushes an image.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # Pins the image, as sha256:...
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicaCount: 2

# In place of the chart's name, in names and selectors. Set it at the install only: a Deployment's selector can't change.
nameOverride: ""
# In place of the name that the release's objects get.
fullnameOverride: ""
# On every object, and on the pods.
commonLabels: {}
serviceAccount:
  annotations: {}

# Each is the `fleet-workgen run` flag of that name.
onMismatch: report
layout: stable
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
# The container's env, as for a proxy.
extraEnv: []

# Lets every authenticated user read the Lease and the fence's policy, from which the commands learn the controller's settings.
publicSettings: true

leaderElection:
  # Without it there can be only one replica.
  enabled: true
  # The release's namespace if empty.
  namespace: ""
  leaseDuration: 15s
  renewDeadline: 10s
  retryPeriod: 2s

# Serves another cluster than the one that the pods run in. That hub needs the chart too: see docs/adopting.md.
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

# Added to the restricted Pod Security level's settings. Set both to null where the platform assigns the user.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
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
  # The names of alerts to leave out.
  disabledAlerts: []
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
# Gives the Lease's requests the priority level leader-election, and all others this one.
flowSchema:
  enabled: false
  # Of the built-in levels it has the most shares: 100, against the 40 of workload-high.
  priorityLevel: workload-low

crds:
  # Only for a hub without KubeFleet, whose chart owns them otherwise. They are kept at uninstall.
  install: false
