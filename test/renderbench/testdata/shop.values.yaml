domain: shop.example.com
commonLabels:
  team: retail
ingress:
  enabled: true
  className: nginx
  annotations:
    cert-manager.io/cluster-issuer: letsencrypt
monitoring:
  enabled: true
components:
  web:
    replicas: 3
    resources:
      limits:
        memory: 512Mi
  orders:
    env:
      PAYMENT_URL: https://pay.{{ .Values.domain }}
