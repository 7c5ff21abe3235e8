{{- define "shop.name" -}}
{{ .Values.nameOverride | default .Chart.Name }}
{{- end }}

{{- define "shop.prefix" -}}
{{ printf "%s-%s" .Release.Name (include "shop.name" .) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{/* The helpers below take a dict of root, the chart's context, and name, a component's. */}}

{{- define "shop.fullname" -}}
{{ include "shop.prefix" .root }}-{{ .name }}
{{- end }}

{{- define "shop.selector" -}}
app.kubernetes.io/name: {{ include "shop.name" .root }}
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{- define "shop.labels" -}}
{{ include "shop.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
helm.sh/chart: {{ .root.Chart.Name }}-{{ .root.Chart.Version }}
{{- with .root.Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "shop.metadata" -}}
name: {{ include "shop.fullname" . }}
namespace: {{ .root.Release.Namespace }}
labels:
  {{- include "shop.labels" . | nindent 2 }}
{{- end }}

{{- define "shop.image" -}}
{{ .root.Values.image.registry }}/shop/{{ .name }}:{{ .root.Values.image.tag | default .root.Chart.AppVersion }}
{{- end }}

{{- define "shop.settings" -}}
{{ mergeOverwrite (deepCopy .root.Values.defaults) (index .root.Values.components .name) | toYaml }}
{{- end }}

{{- define "shop.config" -}}
{{ tpl (toYaml (include "shop.settings" . | fromYaml).config) .root }}
{{- end }}
