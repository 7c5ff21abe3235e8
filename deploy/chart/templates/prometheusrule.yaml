{{- $settings := .Values.monitoring.prometheusRule }}
{{- if $settings.enabled }}
{{- $group := first (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $overrides := $settings.alerts | default dict }}
{{- $names := list }}
{{- $rules := list }}
{{- range $group.rules }}
  {{- $names = append $names .alert }}
  {{- $override := get $overrides .alert | default dict }}
  {{- if dig "enabled" true $override }}
    {{- $rules = append $rules (mergeOverwrite . (omit $override "enabled")) }}
  {{- end }}
{{- end }}
{{- range $name, $_ := $overrides }}
  {{- if not (has $name $names) }}
    {{- fail (printf "monitoring.prometheusRule.alerts: there is no alert %s, only %s" $name (join ", " $names)) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "values-watcher.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labelsWith" (list . $settings.labels) | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
