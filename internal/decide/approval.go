package decide

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/values-watcher/values-watcher/internal/decide/change"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Approval returns the token that approves a release's present spec, sources and chart, and nothing else. The view must be complete.
func Approval(rel *release.Release, view source.View) string {
	key := change.KeyOf(view)
	mac := hmac.New(sha256.New, key[:])
	_, _ = fmt.Fprintln(mac, rel.UID, rel.Generation, view.Fingerprint(source.Values), view.Fingerprint(source.Lookup))
	if rel.HasNewChart() {
		_, _ = fmt.Fprintln(mac, rel.Artifact.Revision)
	}
	return hex.EncodeToString(mac.Sum(nil)[:12])
}
