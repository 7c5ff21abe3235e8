{{- /* The rollout takes so many seconds. One that is no number never ends. */}}
{{- if hasKey .Values "rollout" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name | quote }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name | quote }}}
      annotations:
        rollout: {{ .Values.rollout | quote }}
        values: {{ toJson .Values | sha256sum | quote }}
    spec:
      containers: [{name: app, image: app}]
{{- end }}
