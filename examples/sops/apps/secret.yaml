# Encrypt this before you commit it:
#   sops encrypt --age PUBLIC_KEY --encrypted-regex '^(data|stringData)$' --in-place secret.yaml
apiVersion: v1
kind: Secret
metadata:
  name: web-values
  namespace: apps
stringData:
  values.yaml: |
    password: change-me
