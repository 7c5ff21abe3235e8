{{- range $name, $_ := .Values.components }}
{{- $component := dict "root" $ "name" $name }}
{{- $settings := include "shop.settings" $component | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "shop.metadata" $component | nindent 2 }}
spec:
  replicas: {{ $settings.replicas }}
  selector:
    matchLabels:
      {{- include "shop.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "shop.labels" $component | nindent 8 }}
      annotations:
        checksum/config: {{ include "shop.config" $component | sha256sum }}
        {{- with $settings.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "shop.fullname" $component }}
      securityContext:
        {{- toYaml $settings.podSecurityContext | nindent 8 }}
      containers:
        - name: {{ $name }}
          image: {{ include "shop.image" $component }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [--config=/etc/shop/config.yaml]
          ports:
            - {name: http, containerPort: {{ $settings.port }}}
          env:
            {{- range $variable, $text := $settings.env }}
            - name: {{ $variable }}
              value: {{ tpl $text $ | quote }}
            {{- end }}
          envFrom:
            - secretRef:
                name: {{ include "shop.prefix" $ }}-database
          readinessProbe:
            httpGet: {path: /ready, port: http}
          livenessProbe:
            httpGet: {path: /alive, port: http}
          securityContext:
            {{- toYaml $settings.securityContext | nindent 12 }}
          resources:
            {{- toYaml $settings.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/shop}
      volumes:
        - name: config
          configMap:
            name: {{ include "shop.fullname" $component }}
      {{- with $settings.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $settings.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
