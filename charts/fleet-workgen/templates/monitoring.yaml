{{- range list "serviceMonitor" "prometheusRule" }}
{{- if and (get $.Values .).enabled (not $.Values.metrics.enabled) }}{{ fail (printf "%s.enabled needs metrics.enabled" .) }}{{ end }}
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
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "workgen.metadata" (list . .Values.grafanaDashboard.labels) | nindent 2 }}
data:
  fleet-workgen.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
