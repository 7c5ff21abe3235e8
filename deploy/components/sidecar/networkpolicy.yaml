# Flux's own policies let other namespaces reach port 8080 only.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-scraping-values-watcher
  namespace: flux-system
  labels:
    app.kubernetes.io/name: values-watcher
spec:
  podSelector:
    matchLabels:
      app: helm-controller
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {}
      ports:
        - port: 8081
          protocol: TCP
        # Where Flux has no policies, this one alone would close helm-controller's metrics port.
        - port: 8080
          protocol: TCP
