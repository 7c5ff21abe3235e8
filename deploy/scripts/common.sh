# shellcheck shell=bash
# Shared by the scripts beside it. They run at the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

DIST=${DIST:-dist}
VERSION=${VERSION:-$(git describe --tags --always --dirty 2>/dev/null || echo dev)}
COMMIT=${COMMIT:-$(git rev-parse HEAD 2>/dev/null || echo unknown)}
export VERSION COMMIT

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
	echo "$*" >&2
	exit 1
}

[[ $VERSION =~ ^[A-Za-z0-9._+-]+$ ]] || fail "VERSION may hold only letters, digits and . _ + -, not: $VERSION"
[[ $COMMIT =~ ^[A-Za-z0-9._+-]+$ ]] || fail "COMMIT may hold only letters, digits and . _ + -, not: $COMMIT"
[[ ${PUSH:-true} =~ ^(true|false)$ ]] || fail "PUSH is true or false, not: $PUSH"
