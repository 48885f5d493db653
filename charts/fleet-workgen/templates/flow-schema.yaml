{{- if .Values.flowSchema.enabled }}
{{- $name := include "workgen.name" . }}
{{- /* The Lease has a level of its own, so that the server never queues a renewal behind a rollout. */}}
{{- $lease := dict "suffix" "-lease" "level" "leader-election" "precedence" 250 "groups" (list "coordination.k8s.io") }}
{{- $rest := dict "suffix" "" "level" .Values.flowSchema.priorityLevel "precedence" 1000 "groups" (list "*") }}
{{- range list $lease $rest }}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}{{ .suffix }}
  labels: {{- include "workgen.labels" $ | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: {{ .level }}}
  matchingPrecedence: {{ .precedence }}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: {{ $name }}, namespace: {{ $.Release.Namespace }}}
      resourceRules:
        - {apiGroups: {{ toJson .groups }}, resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
{{- end }}
{{- end }}
