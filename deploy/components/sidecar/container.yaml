# A JSON patch, because it appends. A strategic merge would put the watcher first, and
# every patch of containers/0 that is meant for helm-controller would land on it.
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: values-watcher
    image: values-watcher
    imagePullPolicy: IfNotPresent
    args:
      - run
      - --enable-leader-election
      # helm-controller has 8080 and 9440.
      - --metrics-addr=:8081
      - --health-addr=:9441
    env:
      - name: RUNTIME_NAMESPACE
        valueFrom:
          fieldRef:
            fieldPath: metadata.namespace
      # Keep this about a tenth below the memory limit.
      - name: GOMEMLIMIT
        value: 230MiB
    ports:
      - name: watcher-prom
        containerPort: 8081
        protocol: TCP
      - name: watcher-healthz
        containerPort: 9441
        protocol: TCP
    # No readiness probe: a failing one would mark helm-controller's whole pod unready.
    livenessProbe:
      httpGet:
        path: /healthz
        port: watcher-healthz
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
    terminationMessagePolicy: FallbackToLogsOnError
