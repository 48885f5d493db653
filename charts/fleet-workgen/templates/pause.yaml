{{- /*
The webhook that puts KubeFleet's fenced generator to sleep. It mutates nothing, and is a mutating one only because
those run before the fence's policies. The fence holds without it.
*/}}
{{- $pause := include "workgen.pause" . | fromJson }}
{{- $name := $pause.name }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $hosts := list $host }}
{{- with $pause.url }}{{ $hosts = append $hosts (urlParse .).hostname }}{{ end }}
{{- $addresses := list }}
{{- range $hosts }}{{ if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ $hosts = without $hosts . }}{{ end }}{{ end }}
{{- $caBundle := $pause.caBundle | b64enc }}
{{- if $pause.served }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "workgen.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "workgen.selector" . | nindent 4 }}
  ports:
    - {name: pause, port: {{ $pause.port }}, targetPort: pause}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace $pause.secretName).data | default dict }}
{{- if eq $pause.certificate "cert-manager" }}
{{- if not $pause.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "workgen.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "workgen.labels" . | nindent 4 }}
spec:
  secretName: {{ $pause.secretName }}
  commonName: fleet-workgen
  dnsNames: {{ toJson $hosts }}
  {{- with $addresses }}
  ipAddresses: {{ toJson . }}
  {{- end }}
  issuerRef: {{ $pause.issuerRef | default (dict "name" $name) | toJson }}
{{- else if eq $pause.certificate "own" }}
{{- $caBundle = $caBundle | default (get $stored "ca.crt") }}
{{- if and $pause.registered (not $caBundle) (not $pause.url) }}
{{- fail (printf "set fence.pause.caBundle, since the chart can't read a ca.crt in the Secret %s" $pause.secretName) }}
{{- end }}
{{- else }}
{{- /* The stored certificate stays for as long as it is for the same names. */}}
{{- $names := concat $hosts $addresses | join "," | b64enc }}
{{- if ne (get $stored "names") $names }}
{{- $ca := genCA "fleet-workgen" 3650 }}
{{- $serving := genSignedCert "fleet-workgen-pause" $addresses $hosts 3650 $ca }}
{{- $stored = dict "names" $names "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $serving.Cert) "tls.key" (b64enc $serving.Key) }}
{{- end }}
{{- $caBundle = get $stored "ca.crt" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $pause.secretName }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "workgen.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{- toYaml $stored | nindent 2 }}
{{- end }}
{{- end }}
{{- if $pause.registered }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- /* cert-manager comes to own the caBundle, and Helm 4 couldn't take it back in the same object. */}}
  name: {{ $name }}{{ if eq $pause.certificate "cert-manager" }}-issued{{ end }}
  labels:
    {{- include "workgen.labels" . | nindent 4 }}
    fleet-workgen/fence: pause
  annotations:
    fleet-workgen/secret: {{ quote $pause.secretName }}
  {{- if eq $pause.certificate "cert-manager" }}
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: pause.fleet-workgen.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      {{- if $pause.url }}
      url: {{ quote $pause.url }}
      {{- else }}
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, port: {{ $pause.port }}}
      {{- end }}
      {{- if and $caBundle (ne $pause.certificate "cert-manager") }}
      caBundle: {{ $caBundle }}
      {{- end }}
    # A worker that wakes sends its request again, perhaps after the fence has gone. Only a status is safe to repeat so
    # late, because it carries a resourceVersion.
    rules:
      - apiGroups: [placement.kubernetes-fleet.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [clusterresourcebindings/status, resourcebindings/status]
    matchConditions:
      {{- include "workgen.isFenced" (include "workgen.fence" . | fromJson) | nindent 6 }}
      # This runs before the check for conflicts, where a stale write of the rollout controller looks like the generator's.
      - name: not-stale
        expression: object.metadata.resourceVersion == oldObject.metadata.resourceVersion
      - name: its-generator
        expression: {{ printf "!(%s)" (include "workgen.keepsConditions" .) | quote }}
{{- end }}
