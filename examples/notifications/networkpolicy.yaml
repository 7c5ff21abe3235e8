# Flux's own policies keep other namespaces from notification-controller's event port. This lets in
# a watcher that runs in the namespace values-watcher. Leave it out if the watcher runs in flux-system,
# or if Flux was installed without policies: as the only one, it would shut out all else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-events-from-values-watcher
  namespace: flux-system
spec:
  podSelector:
    matchLabels:
      app: notification-controller
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: values-watcher
          podSelector:
            matchLabels:
              app.kubernetes.io/name: values-watcher
      ports:
        - {port: 9090, protocol: TCP}
