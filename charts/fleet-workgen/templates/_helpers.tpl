{{- define "workgen.shortName" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "workgen.name" -}}
{{- $short := include "workgen.shortName" . }}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $short) (contains $short .Release.Name) }}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "workgen.selector" -}}
app.kubernetes.io/name: {{ include "workgen.shortName" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context and further labels. Those win over commonLabels, and nothing wins over the selector. */}}
{{- define "workgen.labelsWith" -}}
{{- $root := first . }}
{{- $labels := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service }}
{{- range concat (list $root.Values.commonLabels) (rest .) (list (include "workgen.selector" $root | fromYaml)) }}
{{- range $key, $value := . }}{{ $_ := set $labels $key $value }}{{ end }}
{{- end }}
{{- toYaml $labels }}
{{- end }}

{{- define "workgen.labels" -}}
{{ include "workgen.labelsWith" (list .) }}
{{- end }}

{{/* Takes the root context and further labels. */}}
{{- define "workgen.metadata" -}}
{{- $root := first . -}}
name: {{ include "workgen.name" $root }}
namespace: {{ $root.Release.Namespace }}
labels: {{- include "workgen.labelsWith" . | nindent 2 }}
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

{{- define "workgen.image" -}}
{{- $image := .Values.image }}
{{- required "image.repository is required when the chart is not from a release: build an image with `just image`" $image.repository }}
{{- if or $image.tag (not $image.digest) }}:{{ include "workgen.imageTag" . }}{{ end }}
{{- with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* The annotations of an object that no uninstall, upgrade or prune may remove. */}}
{{- define "workgen.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}
