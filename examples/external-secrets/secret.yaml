# The operator writes the Secret web-values, which needs no label.
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: web-values
  namespace: apps
spec:
  refreshInterval: 1h
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data:
    - secretKey: password
      remoteRef: {key: apps/web, property: password}
  target:
    name: web-values
    template:
      data:
        # As quoted YAML, any password arrives whole. At a targetPath, a comma would end it.
        values.yaml: |
          password: {{ .password | toJson }}
