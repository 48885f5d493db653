{{/*
What the chart can tell of the hub. `helm template` sees no objects, and `--reuse-values` brings none of the defaults
that were added since, so every newer value is read with its default.
*/}}

{{/* KubeFleet's hub agents, as JSON: {"agents": [{"name", "user", "tag"}]}. */}}
{{- define "workgen.hubAgents" -}}
{{- $agents := list }}
{{- if not .Values.kubeconfig.secretName }}
{{- range (lookup "apps/v1" "Deployment" "" "").items }}
{{- $pod := .spec.template.spec }}
{{- $image := ternary (first $pod.containers).image "" (eq (dig "labels" "app.kubernetes.io/name" "" .metadata) "hub-agent") }}
{{- range $pod.containers }}{{ if regexMatch "(^|/)hub-agent([:@]|$)" .image }}{{ $image = .image }}{{ end }}{{ end }}
{{- if $image }}
{{- $user := printf "system:serviceaccount:%s:%s" .metadata.namespace ($pod.serviceAccountName | default "default") }}
{{- $tag := $image | splitList "@" | first | regexFind ":[^:/]+$" | trimPrefix ":" }}
{{- $agents = append $agents (dict "name" (printf "%s/%s" .metadata.namespace .metadata.name) "user" $user "tag" $tag) }}
{{- end }}
{{- end }}
{{- end }}
{{- dict "agents" $agents | toJson }}
{{- end }}

{{/* The value of --envelope-overrides, or nothing. */}}
{{- define "workgen.envelopeOverrides" -}}
{{- $way := .Values.envelopeOverrides | default "" }}
{{- range (include "workgen.hubAgents" . | fromJson).agents }}
{{- $version := regexFind "^v?[0-9]+\\.[0-9]+\\.[0-9]+" .tag }}
{{- /* A tag from `git describe` names a commit after the release, which may work either way. */}}
{{- if and (not $way) $version (not (regexMatch "-[0-9]+-g[0-9a-f]+" .tag)) }}
{{- if semverCompare "<=0.3.1" $version }}{{ $way = "wrapper" }}{{ end }}
{{- end }}
{{- end }}
{{- $way }}
{{- end }}

{{/* Takes the root context, an admission policy kind, and the Kubernetes version that made it stable. Gives its API version, or nothing. */}}
{{- define "workgen.policyVersion" -}}
{{- $server := (first .).Capabilities }}
{{- $group := "admissionregistration.k8s.io" }}
{{- if or ($server.APIVersions.Has (printf "%s/v1/%s" $group (index . 1))) (semverCompare (printf ">=%s-0" (last .)) $server.KubeVersion.Version) }}
{{- printf "%s/v1" $group }}
{{- else if $server.APIVersions.Has (printf "%s/v1beta1/%s" $group (index . 1)) }}
{{- printf "%s/v1beta1" $group }}
{{- end }}
{{- end }}

{{/* The fence, as JSON: whether it is "wanted", its "users", and the "validating" and "mutating" API versions. */}}
{{- define "workgen.fence" -}}
{{- $values := .Values.fence | default dict }}
{{- $users := list "system:serviceaccount:fleet-system:hub-agent-sa" }}
{{- range (include "workgen.hubAgents" . | fromJson).agents }}{{ $users = append $users .user }}{{ end }}
{{- $ours := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "workgen.name" .) }}
{{- /* With a kubeconfig the hub is another cluster, and a fence here would stop a generator that we don't replace. */}}
{{- $wanted := and (eq .Values.mode "active") (dig "enabled" true $values) (not .Values.kubeconfig.secretName) }}
{{- dict
      "wanted" $wanted
      "users" (without ($values.users | default $users | uniq) $ours)
      "validating" (include "workgen.policyVersion" (list . "ValidatingAdmissionPolicy" "1.30.0"))
      "mutating" (include "workgen.policyVersion" (list . "MutatingAdmissionPolicy" "1.36.0"))
    | toJson }}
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
  - name: hub-agent
    expression: {{ printf "request.userInfo.username in %s" (toJson .users) | quote }}
{{- end }}
