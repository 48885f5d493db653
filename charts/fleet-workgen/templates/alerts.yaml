{{- if .Values.prometheusRule.enabled }}
{{- $job := include "workgen.name" . }}
{{- /* A scrape that is not the operator's may add no namespace. */}}
{{- $ours := printf `job="%s", namespace=~"%s|"` $job .Release.Namespace }}
{{- $groups := .Files.Get "files/alerts.yaml" | replace "$ours" $ours | fromYaml }}
{{- $disabled := .Values.prometheusRule.disabledAlerts }}
{{- $names := list }}
{{- range $groups }}{{ range . }}{{ $names = append $names .alert }}{{ end }}{{ end }}
{{- range $disabled }}
{{- if not (has . $names) }}{{ fail (printf "prometheusRule.disabledAlerts names %s, and the alerts are %s" . (join ", " $names)) }}{{ end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "workgen.metadata" (list . .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    {{- range $group := list "any" .Values.mode }}
    {{- $rules := list }}
    {{- range get $groups $group }}
    {{- /* Set here, since an alert on what is absent has no series to take them from. */}}
    {{- $_ := merge .labels (dict "job" $job "namespace" $.Release.Namespace) }}
    {{- if not (has .alert $disabled) }}{{ $rules = append $rules . }}{{ end }}
    {{- end }}
    - name: fleet-workgen-{{ $group }}
      rules: {{- toYaml $rules | nindent 8 }}
    {{- end }}
{{- end }}
