{{- /* A test that fails at once, since its object is refused. */}}
{{- if .Values.failTest }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: Not_A_Test
  annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: hook-succeeded}
{{- end }}
