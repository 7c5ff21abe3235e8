nameOverride: ""
domain: shop.test
commonLabels: {}

image:
  registry: registry.example.com
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

crds:
  install: true

database:
  url: postgres://{{ .Release.Name }}-db:5432/shop
  password: change-me

ingress:
  enabled: false
  className: ""
  annotations: {}

monitoring:
  enabled: false
  interval: 30s

# Each component is laid over these.
defaults:
  replicas: 2
  port: 8080
  # Texts in env and config are templates.
  env:
    PUBLIC_URL: https://{{ .Values.domain }}
  config:
    log: {level: info, format: json}
    server: {readTimeout: 10s, writeTimeout: 30s}
    tracing: {endpoint: "http://collector.{{ .Release.Namespace }}:4318"}
  podAnnotations: {}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 10001
    seccompProfile: {type: RuntimeDefault}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 256Mi}
  nodeSelector: {}
  tolerations: []

components:
  web:
    path: /
  catalog:
    path: /api/catalog
    config:
      cache: {size: 5000, ttl: 5m}
  cart:
    path: /api/cart
  orders:
    path: /api/orders
    port: 8443
  search:
    resources:
      limits: {memory: 1Gi}
  mailer:
    replicas: 1
