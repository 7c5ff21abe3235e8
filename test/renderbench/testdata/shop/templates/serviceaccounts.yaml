{{- range $name, $_ := .Values.components }}
{{- $component := dict "root" $ "name" $name }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "shop.metadata" $component | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
