apiVersion: apps/v1
kind: Deployment
metadata:
  name: values-watcher
  namespace: flux-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: values-watcher
  template:
    metadata:
      labels:
        app.kubernetes.io/name: values-watcher
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: values-watcher
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: values-watcher
          image: values-watcher
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --enable-leader-election
            - --metrics-addr=:8080
            - --health-addr=:9440
            - --gate=values-watcher-gate
          env:
            - name: RUNTIME_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            # Keep this about a tenth below the memory limit.
            - name: GOMEMLIMIT
              value: 230MiB
          ports:
            # Flux's allow-scraping NetworkPolicy lets this port through, and no other.
            - name: http-prom
              containerPort: 8080
              protocol: TCP
            - name: healthz
              containerPort: 9440
              protocol: TCP
          livenessProbe:
            httpGet:
              path: /healthz
              port: healthz
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: healthz
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              cpu: "1"
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          # If the watcher cannot start, `kubectl describe pod` shows why.
          terminationMessagePolicy: FallbackToLogsOnError
