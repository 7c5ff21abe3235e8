{{- /* The CRD and the role that reads it. They are not in the chart's crds/ folder, which Helm never upgrades. */}}
{{- $enabled := (.Values.crd).enabled }}
{{- $automatic := and (not (kindIs "bool" $enabled)) (not (include "values-watcher.isTenant" .)) }}
{{- if or $enabled $automatic }}
{{- range .Files.Get "files/crd.yaml" | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- if or $.Values.rbac.create (ne $object.kind "ClusterRole") }}
{{- if or $enabled (not (include "values-watcher.belongsToAnother" (list $ $object))) }}
---
{{ . }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
