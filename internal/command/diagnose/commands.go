package diagnose

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// A leading = is special to zsh.
var plainWord = regexp.MustCompile(`^[\w./][\w./:=@+,-]*$|^-[\w./:=@+,-]+$`)

// command returns a line for a shell, or "" if a word cannot be shown as it is.
func (o Options) command(words ...string) string {
	words = slices.Concat(words, o.ClusterFlags)
	for i, word := range words {
		switch {
		case !utf8.ValidString(word) || strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsPrint(r) }):
			return ""
		case !plainWord.MatchString(word):
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// commandOn returns "VERB NAME -n NAMESPACE ARGS". The names in a spec are not
// validated, and quoting does not stop one that reads as a flag: there is no
// command for a name that no object can have.
func (o Options) commandOn(verb string, key release.Key, args ...string) string {
	if !ValidKey(key) {
		return ""
	}
	return o.command(slices.Concat(strings.Fields(verb), []string{key.Name, "-n", key.Namespace}, args)...)
}

// ValidKey reports whether an object can have this namespace and name.
func ValidKey(key release.Key) bool {
	return len(validation.IsDNS1123Label(key.Namespace)) == 0 && len(validation.IsDNS1123Subdomain(key.Name)) == 0
}

func (s *subject) reconcile() string { return s.commandOn("flux reconcile helmrelease", s.rel.Key) }

func (s *subject) force() string {
	return s.commandOn("flux reconcile helmrelease", s.rel.Key, "--force")
}

func (s *subject) resume() string { return s.commandOn("flux resume helmrelease", s.rel.Key) }

func (s *subject) events() string {
	return s.command("kubectl", "events", "-n", s.rel.Key.Namespace, "--for", "helmrelease/"+s.rel.Key.Name)
}

func (s *subject) controllerPods() string {
	return s.command("kubectl", "get", "pods", "-A", "-l", "app=helm-controller")
}

// offerForce adds the way to run Helm once more. A force that could uninstall
// the release is described, and kept out of the commands.
func (s *subject) offerForce(f *Finding) {
	switch {
	case s.rel.UninstallsOnFailure():
		f.Detail += " Warning: upgrade.remediation.strategy is uninstall, so a forced upgrade that fails would uninstall the release." +
			" Use flux reconcile with --force only if that is acceptable."
	case s.rel.Suspended: // flux refuses to reconcile it
	case !s.rel.CanForce():
		f.Detail += " This Flux has no force: suspend and resume the release instead."
		f.Commands = append(f.Commands, s.commandOn("flux suspend helmrelease", s.rel.Key), s.resume())
	default:
		f.Commands = append(f.Commands, s.force())
	}
}
