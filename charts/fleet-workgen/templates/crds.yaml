{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- /* Helm would refuse one that another release has left behind or still owns, and it serves as it is. */}}
{{- $stored := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- if ne (include "workgen.owner" (list $ $stored)) "another release" }}
{{- /* Removing a CRD would delete every Work, and with them the members' workloads. */}}
{{- $_ := set $crd.metadata "annotations" (include "workgen.keep" $ | fromYaml) }}
{{- with $.Values.commonLabels }}{{ $_ := set $crd.metadata "labels" . }}{{ end }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
