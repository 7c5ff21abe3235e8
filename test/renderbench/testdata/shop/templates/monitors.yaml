{{- range $name, $_ := .Values.components }}
{{- $component := dict "root" $ "name" $name }}
{{- if $.Values.monitoring.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "shop.metadata" $component | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "shop.selector" $component | nindent 6 }}
  endpoints:
    - {port: http, interval: {{ $.Values.monitoring.interval }}}
{{- end }}
{{- end }}
