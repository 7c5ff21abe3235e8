# `make image` sets the base image, VERSION and COMMIT.
# The tag leaves out Helm's engine, which only diff --render needs and the controller would pay for in memory.
builds:
  - id: values-watcher
    main: ./cmd/values-watcher
    flags: [-tags=controller]
    ldflags:
      - -s -w -X main.version={{.Env.VERSION}} -X main.commit={{.Env.COMMIT}}
