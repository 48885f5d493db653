{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "workgen.metadata" (list .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "workgen.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: {{ .Values.probes.port }}}]
    {{- if .Values.metrics.enabled }}
    - ports: [{port: {{ .Values.metrics.port }}}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- $pause := include "workgen.pause" . | fromJson }}
    {{- if $pause.served }}
    # From anywhere, since no selector can name the API server.
    - ports: [{port: {{ $pause.port }}}]
    {{- end }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        {{- range .Values.networkPolicy.apiServerPorts }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
{{- end }}
