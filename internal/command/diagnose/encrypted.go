package diagnose

import (
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

// addEncrypted reports a SOPS file that was applied without decryption.
// It is ValuesInvalid until Flux has given it to Helm, and ValuesEncrypted after that.
func addEncrypted(s *subject, result values.Result) {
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
}

// applierOfEncrypted returns the Kustomization that has applied an encrypted key, or nil.
func applierOfEncrypted(s *subject) *release.Key {
	for i, ref := range s.Rel.ValuesFrom {
		key := s.View[i].Last
		if key.Presence == source.Found && key.AppliedBy != nil && values.IsEncrypted(ref, key.Content) {
			return key.AppliedBy
		}
	}
	return nil
}
