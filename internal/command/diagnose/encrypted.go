package diagnose

import (
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// ValuesEncrypted is ciphertext that Flux has already given to Helm. Until then it is ValuesInvalid.
const ValuesEncrypted Code = "ValuesEncrypted"

// checkEncrypted reports a SOPS file that was applied without decryption, and whether it has.
func checkEncrypted(s *subject, result values.Result) (found bool) {
	if result.EncryptedKeys == "" {
		return false
	}
	f := Finding{
		Code: ValuesInvalid, Stuck: true, Summary: result.EncryptedKeys + " is still encrypted with SOPS",
		Detail: "The watcher does not ask Flux to deploy ciphertext, but Flux may do so at its next interval" + s.interval() + ". ",
	}
	if result.Cause != values.Encrypted {
		f.Code, f.Stuck, f.Detail = ValuesEncrypted, false, "Flux has given Helm the ciphertext, which is right only if the chart decrypts it. "
	}
	f.Detail += "To have Flux decrypt it, set spec.decryption, with provider: sops and the secretRef of your key, on the Kustomization that applies it. " +
		"Flux decrypts a file that a secretGenerator takes, but not one that a configMapGenerator does."
	if by := applierOfEncrypted(s); by != nil {
		f.Commands = []string{s.CommandOn("kubectl get kustomization", *by, "-o", "jsonpath={.spec.decryption}")}
	}
	s.add(f)
	return true
}

// applierOfEncrypted returns the Kustomization that has applied an encrypted key, or nil.
func applierOfEncrypted(s *subject) *release.Key {
	for i, ref := range s.Rel.ValuesFrom {
		if r := s.View[i]; r.Last.Presence == source.Found && r.Last.AppliedBy != nil && values.IsEncrypted(ref, r.Last.Content) {
			return r.Last.AppliedBy
		}
	}
	return nil
}
