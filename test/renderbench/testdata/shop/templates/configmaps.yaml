{{- range $name, $_ := .Values.components }}
{{- $component := dict "root" $ "name" $name }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "shop.metadata" $component | nindent 2 }}
data:
  config.yaml: |
    {{- include "shop.config" $component | nindent 4 }}
{{- end }}
