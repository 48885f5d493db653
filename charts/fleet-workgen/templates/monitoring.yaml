{{- if and .Values.serviceMonitor.enabled (not .Values.metrics.enabled) }}
{{- fail "serviceMonitor.enabled needs metrics.enabled" }}
{{- end }}
{{- if .Values.metrics.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "workgen.metadata" (list .) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "workgen.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "workgen.metadata" (list . .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "workgen.selector" . | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "workgen.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    {{- range $group := list "any" .Values.mode }}
    - name: fleet-workgen-{{ $group }}
      rules:
        {{- get ($.Files.Get "files/alerts.yaml" | replace "$job" (include "workgen.name" $) | fromYaml) $group | toYaml | nindent 8 }}
    {{- end }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "workgen.metadata" (list . .Values.grafanaDashboard.labels) | nindent 2 }}
data:
  fleet-workgen.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
