{{- $monitor := .Values.monitoring.podMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "values-watcher.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "values-watcher.labelsWith" (list . $monitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "values-watcher.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http-prom
      {{- /* Without this, `namespace` is the watcher's and a release's becomes `exported_namespace`. */}}
      honorLabels: true
      {{- with $monitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
