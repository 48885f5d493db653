{{- define "workgen.name" -}}
{{- if contains .Chart.Name .Release.Name }}{{ .Release.Name }}{{ else }}{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 63 | trimSuffix "-" }}{{ end }}
{{- end }}

{{- define "workgen.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "workgen.labels" -}}
{{ include "workgen.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root context and further labels. */}}
{{- define "workgen.metadata" -}}
{{- $root := first . -}}
name: {{ include "workgen.name" $root }}
namespace: {{ $root.Release.Namespace }}
labels:
  {{- include "workgen.labels" $root | nindent 2 }}
  {{- range rest . }}{{ with . }}{{ toYaml . | nindent 2 }}{{ end }}{{ end }}
{{- end }}

{{- define "workgen.leaseNamespace" -}}
{{ .Values.leaderElection.namespace | default .Release.Namespace }}
{{- end }}

{{- define "workgen.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "workgen.name" . }}
    namespace: {{ .Release.Namespace }}
{{- end }}

{{/* Helm reads an unquoted number in a file as a float, which it would print with an exponent. */}}
{{- define "workgen.imageTag" -}}
{{- $tag := .Values.image.tag }}
{{- if not (kindIs "float64" $tag) }}{{ ternary .Chart.AppVersion (toString $tag) (has (toString $tag) (list "" "<nil>")) }}
{{- else if and (eq $tag (floor $tag)) (lt $tag 1e15) }}{{ int64 $tag }}
{{- else }}{{ fail (printf "image.tag was read as the number %v, which may have lost digits: put it in quotes" $tag) }}
{{- end }}
{{- end }}

{{/* The annotations of an object that no uninstall, upgrade or prune may remove. */}}
{{- define "workgen.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end }}
