// Package shell spells the commands that are suggested to a user, so that a POSIX shell reads them as they were meant.
package shell

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// Shell writes commands for one cluster.
type Shell struct {
	// ClusterFlags are added to each command, so that it reaches the same cluster.
	ClusterFlags []string
}

// A leading = is special to zsh.
var plainWord = regexp.MustCompile(`^[\w./][\w./:=@+,-]*$|^-[\w./:=@+,-]+$`)

// Command returns a line for a shell, or "" if a word cannot be shown as it is.
func (s Shell) Command(words ...string) string {
	words = slices.Concat(words, s.ClusterFlags)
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

// CommandOn returns "VERB NAME -n NAMESPACE ARGS". The names in a spec are not
// validated, and quoting does not stop one that reads as a flag: there is no
// Command for a name that no object can have.
func (s Shell) CommandOn(verb string, key release.Key, args ...string) string {
	if !release.ValidKey(key) {
		return ""
	}
	return s.Command(slices.Concat(strings.Fields(verb), []string{key.Name, "-n", key.Namespace}, args)...)
}

// Patch returns a command that merges JSON into an object. kustomize-controller leaves this field manager's fields alone.
func (s Shell) Patch(kind string, key release.Key, json string) string {
	return s.CommandOn("kubectl patch "+kind, key, "--type=merge", "--field-manager=flux-client-side-apply", "-p", json)
}

// Runnable returns the commands that could be spelt. It is never nil.
func Runnable(commands ...string) []string {
	return slices.DeleteFunc(append([]string{}, commands...), func(command string) bool { return command == "" })
}
