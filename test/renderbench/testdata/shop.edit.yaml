components:
  web:
    resources:
      limits:
        memory: 768Mi
