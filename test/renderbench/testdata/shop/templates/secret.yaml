apiVersion: v1
kind: Secret
metadata:
  {{- include "shop.metadata" (dict "root" . "name" "database") | nindent 2 }}
data:
  DATABASE_URL: {{ tpl .Values.database.url . | b64enc }}
  DATABASE_PASSWORD: {{ required "database.password is required" .Values.database.password | b64enc }}
