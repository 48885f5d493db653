{{- $name := include "workgen.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "workgen.metadata" (list .) | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "workgen.labels" . | nindent 4 }}
rules:
  - apiGroups: [placement.kubernetes-fleet.io]
    resources:
      - clusterresourcebindings
      - resourcebindings
      - clusterresourcesnapshots
      - resourcesnapshots
      - clusterresourceoverridesnapshots
      - resourceoverridesnapshots
      - works
    verbs: [get, list, watch]
  - apiGroups: [cluster.kubernetes-fleet.io]
    resources: [memberclusters]
    verbs: [list, watch]
  {{- if eq .Values.mode "active" }}
  - apiGroups: [placement.kubernetes-fleet.io]
    resources: [clusterresourcebindings, clusterresourcebindings/status, resourcebindings, resourcebindings/status]
    verbs: [update]
  - apiGroups: [placement.kubernetes-fleet.io]
    resources: [works]
    verbs: [create, update, delete]
  # The member deletes by a Work's status, so an object that must stay is taken out of it.
  - apiGroups: [placement.kubernetes-fleet.io]
    resources: [works/status]
    verbs: [update]
  # Only a placement says whether its deletion is to leave its objects on the members.
  - apiGroups: [placement.kubernetes-fleet.io]
    resources: [clusterresourceplacements, resourceplacements]
    verbs: [get, list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "workgen.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
{{ include "workgen.subjects" . }}
{{- if eq .Values.mode "active" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ include "workgen.leaseNamespace" . }}
  labels: {{- include "workgen.labels" . | nindent 4 }}
rules:
  # RBAC can't limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [fleet-workgen{{ if not .Values.leaderElection.enabled }}-unelected{{ end }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ include "workgen.leaseNamespace" . }}
  labels: {{- include "workgen.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "workgen.subjects" . }}
{{- if .Values.publicSettings }}
---
# The commands read the controller's settings from its Lease, and from the fence which Lease that is.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-settings
  labels: {{- include "workgen.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [fleet-workgen, fleet-workgen-unelected]
    verbs: [get, list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [{{ $name }}-fence-works]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-settings
  labels: {{- include "workgen.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-settings}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
{{- end }}
{{- end }}
