# `make image` sets the base image, VERSION and COMMIT.
builds:
  - id: values-watcher
    main: ./cmd/values-watcher
    ldflags:
      - -s -w -X main.version={{.Env.VERSION}} -X main.commit={{.Env.COMMIT}}
