# For pipelines that build with Docker. `make image` needs no daemon.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION COMMIT
# The tag leaves out Helm's engine, which only diff --render needs.
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -tags controller \
    -ldflags "-s -w -X main.version=$VERSION -X main.commit=$COMMIT" -o /values-watcher ./cmd/values-watcher

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /values-watcher /values-watcher
USER 65532:65532
ENTRYPOINT ["/values-watcher"]
