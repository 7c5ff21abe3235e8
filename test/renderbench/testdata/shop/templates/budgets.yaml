{{- range $name, $_ := .Values.components }}
{{- $component := dict "root" $ "name" $name }}
{{- $settings := include "shop.settings" $component | fromYaml }}
{{- if gt (int $settings.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "shop.metadata" $component | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "shop.selector" $component | nindent 6 }}
{{- end }}
{{- end }}
