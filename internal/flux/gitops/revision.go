package gitops

import (
	"net/url"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// repositoryOf spells a repository in one way, whether it is reached by SSH or HTTPS. It drops any credentials.
func repositoryOf(address string) string {
	if !strings.Contains(address, "://") { // Git's short form, as in git@host:team/fleet
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	host := u.Host
	if port := u.Port(); port == "22" || port == "80" || port == "443" {
		host = u.Hostname()
	}
	return strings.ToLower(host) + strings.TrimRight(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), ".git"), "/")
}

// SameCheckout reports whether two GitRepositories follow the same ref of the same repository.
func SameCheckout(a, b *SourceSpec) bool {
	return repositoryOf(a.URL) == repositoryOf(b.URL) && a.Ref.gitRef() == b.Ref.gitRef()
}

// commitOf drops the name of the ref from a revision such as main@sha1:1a2b3c4.
func commitOf(revision string) string {
	return strings.Clone(text.Clip(revision[strings.LastIndex(revision, "@")+1:]))
}

// Short returns the first characters of a commit, as Git shows it.
func Short(commit string) string {
	const length = 7
	commit = digitsOf(commit)
	return commit[:min(len(commit), length)]
}

// digitsOf drops what stands before a hash: its algorithm, or as older tools write it, a branch and a slash.
func digitsOf(commit string) string { return commit[strings.LastIndexAny(commit, ":/")+1:] }
