{{/*
What the chart can tell of the hub. `helm template` sees no objects, and `--reuse-values` brings none of the defaults
that were added since, so every newer value is read with its default.
*/}}

{{/* Takes the root context and what `lookup` gave. Gives "this release", "another release" or nothing. */}}
{{- define "workgen.owner" -}}
{{- $release := (first .).Release }}
{{- $annotations := dig "metadata" "annotations" dict (last .) }}
{{- $owner := list (get $annotations "meta.helm.sh/release-namespace") (get $annotations "meta.helm.sh/release-name") | join "/" }}
{{- if eq $owner (printf "%s/%s" $release.Namespace $release.Name) }}this release
{{- else if ne $owner "/" }}another release
{{- end }}
{{- end }}

{{/*
KubeFleet's hub agents, as JSON: {"agents": [{"name", "user", "tag", "isUpToV031"}]}. Other products call their
Deployment and their image hub-agent too, so it takes flags or an image path that only KubeFleet has, or its default
ServiceAccount.
*/}}
{{- define "workgen.hubAgents" -}}
{{- $agents := list }}
{{- if not .Values.kubeconfig.secretName }}
{{- range $deployment := (lookup "apps/v1" "Deployment" "" "").items }}
{{- $pod := .spec.template.spec }}
{{- $user := printf "system:serviceaccount:%s:%s" .metadata.namespace ($pod.serviceAccountName | default "default") }}
{{- range $pod.containers }}
{{- $arguments := concat (.command | default list) (.args | default list) | join " " }}
{{- $hasItsFlags := regexMatch "-(max-concurrent-cluster-placement|max-fleet-size|enable-guard-rail)\\b" $arguments }}
{{- $hasItsImage := regexMatch "(^|/)(kube)?fleet/hub-agent([:@]|$)" .image }}
{{- $hasItsAccount := and (eq $user (include "workgen.defaultUser" $)) (regexMatch "(^|/)hub-agent([:@]|$)" .image) }}
{{- if or $hasItsFlags $hasItsImage $hasItsAccount }}
{{- $tag := .image | splitList "@" | first | regexFind ":[^:/]+$" | trimPrefix ":" }}
{{- $version := regexFind "^v?[0-9]+\\.[0-9]+\\.[0-9]+" $tag }}
{{- $isUpToV031 := false }}
{{- /* A tag from `git describe` names a commit after the release. */}}
{{- if and $version (not (regexMatch "-[0-9]+-g[0-9a-f]+" $tag)) }}{{ $isUpToV031 = semverCompare "<=0.3.1" $version }}{{ end }}
{{- $name := printf "%s/%s" $deployment.metadata.namespace $deployment.metadata.name }}
{{- $agents = append $agents (dict "name" $name "user" $user "tag" $tag "isUpToV031" $isUpToV031) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- dict "agents" $agents | toJson }}
{{- end }}

{{- define "workgen.defaultUser" -}}
system:serviceaccount:fleet-system:hub-agent-sa
{{- end }}

{{/* The value of --envelope-overrides, or nothing. */}}
{{- define "workgen.envelopeOverrides" -}}
{{- $way := .Values.envelopeOverrides | default "" }}
{{- range (include "workgen.hubAgents" . | fromJson).agents }}
{{- if and (not $way) .isUpToV031 }}{{ $way = "wrapper" }}{{ end }}
{{- end }}
{{- $way }}
{{- end }}

{{/* The API version of ValidatingAdmissionPolicy, or nothing. */}}
{{- define "workgen.policyVersion" -}}
{{- $group := "admissionregistration.k8s.io" }}
{{- $served := .Capabilities.APIVersions }}
{{- if or ($served.Has (printf "%s/v1/ValidatingAdmissionPolicy" $group)) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- printf "%s/v1" $group }}
{{- else if $served.Has (printf "%s/v1beta1/ValidatingAdmissionPolicy" $group) }}
{{- printf "%s/v1beta1" $group }}
{{- end }}
{{- end }}

{{/* The fence, as JSON: whether it is "enabled", "wanted" in this mode and "stands", its "users" and its "apiVersion". */}}
{{- define "workgen.fence" -}}
{{- $values := .Values.fence | default dict }}
{{- $users := list (include "workgen.defaultUser" .) }}
{{- range (include "workgen.hubAgents" . | fromJson).agents }}{{ $users = append $users .user }}{{ end }}
{{- $ours := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "workgen.name" .) }}
{{- /* With a kubeconfig the hub is another cluster, and a fence here would stop a generator that we don't replace. */}}
{{- $enabled := and (dig "enabled" true $values) (not .Values.kubeconfig.secretName) }}
{{- $wanted := and $enabled (eq .Values.mode "active") }}
{{- $apiVersion := include "workgen.policyVersion" . }}
{{- dict
      "enabled" $enabled
      "wanted" $wanted
      "stands" (and $wanted (ne $apiVersion ""))
      "users" (without ($values.users | default $users | uniq) $ours)
      "apiVersion" $apiVersion
    | toJson }}
{{- end }}

{{/*
The pause, as JSON: its values, whether it is "registered" with this cluster's API server, whether our pods have it
"served", and whose "certificate" they use.
*/}}
{{- define "workgen.pause" -}}
{{- $values := dig "pause" dict (.Values.fence | default dict) }}
{{- $fence := include "workgen.fence" . | fromJson }}
{{- $enabled := and (dig "enabled" true $values) (eq .Values.mode "active") }}
{{- $registered := and $enabled $fence.stands (hasSuffix "/v1" $fence.apiVersion) }}
{{- $name := printf "%s-pause" (include "workgen.name" . | trunc 57 | trimSuffix "-") }}
{{- $certificate := "chart" }}
{{- $secretName := $name }}
{{- if dig "certManager" "enabled" false $values }}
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
      "host" (dig "host" "" $values)
      "port" (dig "port" 9443 $values | int64 | toString)
      "url" (dig "url" "" $values)
      "certificate" $certificate
      "secretName" $secretName
      "caBundle" (dig "caBundle" "" $values)
      "issuerRef" (dig "certManager" "issuerRef" dict $values)
    | toJson }}
{{- end }}

{{/* The name of the policy that outlives the release. Helm can't take over one that another release has left. */}}
{{- define "workgen.guardName" -}}
{{- $apiVersion := include "workgen.policyVersion" . }}
{{- $plain := printf "%s-displaced" (include "workgen.name" .) }}
{{- $own := printf "%s-%s" $plain (printf "%s/%s" .Release.Namespace .Release.Name | sha256sum | trunc 8) }}
{{- $name := $plain }}
{{- range $kind := list "ValidatingAdmissionPolicy" "ValidatingAdmissionPolicyBinding" }}
{{- $isTaken := eq (include "workgen.owner" (list $ (lookup $apiVersion $kind "" $plain))) "another release" }}
{{- if or $isTaken (lookup $apiVersion $kind "" $own) }}{{ $name = $own }}{{ end }}
{{- end }}
{{- $name }}
{{- end }}

{{/* A match condition. Takes the users. */}}
{{- define "workgen.isHubAgent" -}}
- name: hub-agent
  expression: {{ printf "request.userInfo.username in %s" (toJson .) | quote }}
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

{{/* The part of a policy's spec that picks requests. Takes the users, the operations and the resources. */}}
{{- define "workgen.policyMatch" -}}
matchConstraints:
  resourceRules:
    - apiGroups: [placement.kubernetes-fleet.io]
      apiVersions: ["*"]
      operations: {{ toJson .operations }}
      resources: {{ toJson .resources }}
matchConditions:
  {{- include "workgen.isHubAgent" .users | nindent 2 }}
{{- end }}
