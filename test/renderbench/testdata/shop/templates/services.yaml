{{- range $name, $_ := .Values.components }}
{{- $component := dict "root" $ "name" $name }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "shop.metadata" $component | nindent 2 }}
spec:
  selector:
    {{- include "shop.selector" $component | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
