package values

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	"sigs.k8s.io/yaml"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// Flux merges a SOPS file that nobody has decrypted like any other, and the release gets
// ciphertext as its password. So such values count as invalid. A few charts do want a SOPS
// file as it is, and the only sign of that is that Flux has already deployed one.

const ciphertext = "ENC[AES256_GCM,data:"

// sopsMAC finds the checksum that ends a SOPS file, in YAML, JSON, dotenv or INI.
var sopsMAC = regexp.MustCompile(`mac"?\s*[:=]\s*["']?ENC\[AES256_GCM,`)

// IsEncrypted reports whether a key as a whole is a SOPS file, or one value out of such a file.
// Ciphertext further down in a values file, as in a SopsSecret among extraObjects, is meant for the chart.
func IsEncrypted(ref meta.ValuesReference, key source.Content) bool {
	content := key.Reveal()
	if !strings.Contains(content, ciphertext) {
		return false
	}
	if ref.TargetPath == "" {
		var file map[string]any
		if err := yaml.Unmarshal([]byte(content), &file); err == nil {
			mac, _ := follow(file, path{"sops", "mac"})
			checksum, _ := mac.(string)
			return strings.HasPrefix(checksum, ciphertext)
		}
	}
	return strings.HasPrefix(strings.TrimLeft(content, " \n\"'"), ciphertext) || sopsMAC.MatchString(content)
}

// encryptedKeys names the keys that are still encrypted, or returns "". The view must be pinned, and within the limits.
func encryptedKeys(rel *release.Release, view source.View) string {
	var found source.View
	for i, ref := range rel.ValuesFrom {
		if IsEncrypted(ref, view[i].Last.Content) {
			found = append(found, view[i])
		}
	}
	return text.List(found.Names())
}

// encrypted returns the fault of values with these encrypted keys. Their digest is nil if they do not merge either.
func encrypted(keys string, asIs *Digest) Result {
	return Result{
		Fault: Invalid, Cause: Encrypted, EncryptedKeys: keys, asIs: asIs,
		Message: keys + " is still encrypted with SOPS; set spec.decryption on the Kustomization that applies it",
	}
}

// digest returns what Flux would record, even if the values are held for being encrypted.
func (r Result) digest() *Digest {
	return cmp.Or(r.Desired, r.asIs)
}

// takenAsIs returns the result with its ciphertext taken for ordinary values.
func (r Result) takenAsIs() Result {
	if r.asIs == nil {
		return r
	}
	return Result{Desired: r.asIs, EncryptedKeys: r.EncryptedKeys}
}

// Following returns the results that follow an edit. If the release was already
// deployed with the same keys encrypted, then that is no fault now either.
func (r Results) Following(before Results, rel *release.Release) Results {
	if r.current().Cause != Encrypted || r.current().EncryptedKeys != before.current().EncryptedKeys {
		return r
	}
	deployed := rel.Status.Latest.Deployed && before.Matching(AnyVariant, rel.Status.AttemptedDigest) != 0
	if !deployed && before.current().Cause == Encrypted {
		return r
	}
	next := Results{each: new([len(variants)]Result)}
	for i := range variants {
		next.each[i] = r.at(i).takenAsIs()
	}
	return next
}

// Encryption returns the fault of a tree whose values merge, but are still encrypted. Any other has none.
func (t *Tree) Encryption() Result {
	if t.EncryptedKeys == "" {
		return Result{}
	}
	return encrypted(t.EncryptedKeys, nil)
}
