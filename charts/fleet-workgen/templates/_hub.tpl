{{/* What the chart can tell of the hub. `helm template` sees no objects, so no default may depend on them. */}}

{{/* Takes the root context and what `lookup` gave. Gives "this release", "another release" or nothing. */}}
{{- define "workgen.owner" -}}
{{- $release := (first .).Release }}
{{- $annotations := dig "metadata" "annotations" dict (last .) }}
{{- $owner := list (get $annotations "meta.helm.sh/release-namespace") (get $annotations "meta.helm.sh/release-name") | join "/" }}
{{- if eq $owner (printf "%s/%s" $release.Namespace $release.Name) }}this release
{{- else if ne $owner "/" }}another release
{{- end }}
{{- end }}

{{/* Gives "true" if `lookup` reaches a cluster. Every cluster has this namespace. */}}
{{- define "workgen.seesCluster" -}}
{{ if lookup "v1" "Namespace" "" "default" }}true{{ end }}
{{- end }}

{{/*
The fence, as JSON: whether it is "enabled", "wanted" in this mode, "possible" on this Kubernetes and "stands", the
"users" that it stops by name, and those that are "exempt".
*/}}
{{- define "workgen.fence" -}}
{{- $ours := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "workgen.name" .) }}
{{- $exempt := prepend (.Values.fence.exempt | default list) $ours | uniq }}
{{- $users := list }}
{{- range .Values.fence.users }}{{ if not (has . $exempt) }}{{ $users = append $users . }}{{ end }}{{ end }}
{{- /* With a kubeconfig the hub is another cluster, and a fence here would stop a generator that we don't replace. */}}
{{- $enabled := and .Values.fence.enabled (not .Values.kubeconfig.secretName) }}
{{- $wanted := and $enabled (eq .Values.mode "active") }}
{{- $isServed := .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy" }}
{{- $possible := or $isServed (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- dict
      "enabled" $enabled
      "wanted" $wanted
      "possible" $possible
      "stands" (and $wanted $possible)
      "users" $users
      "exempt" $exempt
    | toJson }}
{{- end }}

{{/*
The pause, as JSON: its values, whether it is "registered" with this cluster's API server, whether our pods have it
"served", and whose "certificate" they use.
*/}}
{{- define "workgen.pause" -}}
{{- $values := .Values.fence.pause }}
{{- $fence := include "workgen.fence" . | fromJson }}
{{- $enabled := and $values.enabled (eq .Values.mode "active") }}
{{- $registered := and $enabled $fence.stands }}
{{- $name := printf "%s-pause" (include "workgen.name" . | trunc 57 | trimSuffix "-") }}
{{- $certificate := "chart" }}
{{- $secretName := $name }}
{{- if $values.certManager.enabled }}
{{- if $values.secretName }}{{ fail "set only one of fence.pause.certManager.enabled and fence.pause.secretName" }}{{ end }}
{{- $certificate = "cert-manager" }}
{{- $secretName = printf "%s-issued" $name }}
{{- else if $values.secretName }}
{{- $certificate = "own" }}
{{- $secretName = $values.secretName }}
{{- end }}
{{- /* Another cluster's API server can only trust a certificate that the user has brought. */}}
{{- $isForRemoteHub := and $enabled (not (empty .Values.kubeconfig.secretName)) (ne $certificate "chart") }}
{{- dict
      "registered" $registered
      "served" (or $registered $isForRemoteHub)
      "name" $name
      "host" $values.host
      "port" ($values.port | int64 | toString)
      "url" $values.url
      "certificate" $certificate
      "secretName" $secretName
      "caBundle" $values.caBundle
      "issuerRef" $values.certManager.issuerRef
    | toJson }}
{{- end }}

{{/* The name of the policy that outlives the release. Helm can't take over one that another release has left. */}}
{{- define "workgen.guardName" -}}
{{- $apiVersion := "admissionregistration.k8s.io/v1" }}
{{- $plain := printf "%s-displaced" (include "workgen.name" .) }}
{{- $own := printf "%s-%s" $plain (printf "%s/%s" .Release.Namespace .Release.Name | sha256sum | trunc 8) }}
{{- $name := $plain }}
{{- range $kind := list "ValidatingAdmissionPolicy" "ValidatingAdmissionPolicyBinding" }}
{{- $isTaken := eq (include "workgen.owner" (list $ (lookup $apiVersion $kind "" $plain))) "another release" }}
{{- if or $isTaken (lookup $apiVersion $kind "" $own) }}{{ $name = $own }}{{ end }}
{{- end }}
{{- $name }}
{{- end }}

{{/*
A match condition. Takes the fence. The hub agent's ServiceAccount depends on how KubeFleet was installed, so any may be
it. Those of kube-system collect garbage and delete namespaces.
*/}}
{{- define "workgen.isFenced" -}}
- name: fenced-user
  expression: >-
    !(request.userInfo.username in {{ toJson .exempt }})
    && (request.userInfo.username in {{ toJson .users }}
    || request.userInfo.username.startsWith('system:serviceaccount:')
    && !request.userInfo.username.startsWith('system:serviceaccount:kube-system:'))
{{- end }}

{{/* CEL: an object's finalizers. Takes "object" or "oldObject". */}}
{{- define "workgen.finalizers" -}}
(has({{ . }}.metadata.finalizers) ? {{ . }}.metadata.finalizers : [])
{{- end }}

{{/* CEL: an update changes the finalizers, as members' agents do and no generator does together with anything else. */}}
{{- define "workgen.changesFinalizers" -}}
{{ include "workgen.finalizers" "object" }} != {{ include "workgen.finalizers" "oldObject" }}
{{- end }}

{{/* CEL: a write of a binding's status leaves every condition but RolloutStarted as it is. */}}
{{- define "workgen.keepsConditions" -}}
{{- $conditions := "(has(X.status) && has(X.status.conditions) ? X.status.conditions : []).filter(c, c.type != 'RolloutStarted')" }}
{{- replace "X" "object" $conditions }} == {{ replace "X" "oldObject" $conditions }}
{{- end }}

{{/* CEL: an update leaves a field as it is, or absent. Takes the field's path. */}}
{{- define "workgen.keepsField" -}}
(has(object.{{ . }}) ? has(oldObject.{{ . }}) && object.{{ . }} == oldObject.{{ . }} : !has(oldObject.{{ . }}))
{{- end }}

{{/* The part of a policy's spec that picks requests. Takes the fence, the operations and the resources. */}}
{{- define "workgen.policyMatch" -}}
matchConstraints:
  resourceRules:
    - apiGroups: [placement.kubernetes-fleet.io]
      apiVersions: ["*"]
      operations: {{ toJson .operations }}
      resources: {{ toJson .resources }}
matchConditions:
  {{- include "workgen.isFenced" .fence | nindent 2 }}
{{- end }}
