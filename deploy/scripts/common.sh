# shellcheck shell=bash
# Shared by the scripts beside it. They run at the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

DIST=${DIST:-dist}
VERSION=${VERSION:-$(git describe --tags --always --dirty 2>/dev/null || echo dev)}
COMMIT=${COMMIT:-$(git rev-parse HEAD 2>/dev/null || true)}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
	echo "$*" >&2
	exit 1
}

[[ $VERSION =~ ^[A-Za-z0-9._+-]+$ ]] || fail "VERSION may hold only letters, digits and . _ + -, not: $VERSION"
[[ ${PUSH:-true} =~ ^(true|false)$ ]] || fail "PUSH is true or false, not: $PUSH"

# build OS ARCH FILE makes a static binary.
build() {
	echo "building $1/$2" >&2
	CGO_ENABLED=0 GOOS=$1 GOARCH=$2 GOFLAGS="-trimpath $(go env GOFLAGS)" \
		go build -ldflags "-s -w -X main.version=$VERSION -X main.commit=$COMMIT" -o "$3" ./cmd/values-watcher
}
