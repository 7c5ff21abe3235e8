{{- if .Values.ingress.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "shop.metadata" (dict "root" . "name" "public") | nindent 2 }}
  {{- with .Values.ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . }}
  {{- end }}
  tls:
    - hosts: [{{ .Values.domain | quote }}]
      secretName: {{ include "shop.prefix" . }}-tls
  rules:
    - host: {{ .Values.domain | quote }}
      http:
        paths:
          {{- range $name, $settings := .Values.components }}
          {{- with $settings.path }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "shop.fullname" (dict "root" $ "name" $name) }}
                port: {name: http}
          {{- end }}
          {{- end }}
{{- end }}
