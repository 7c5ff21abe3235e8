package charts

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// index is the part of a Helm repository's index.yaml that we decode.
type index struct {
	Entries map[string][]struct {
		Version string   `yaml:"version"`
		URLs    []string `yaml:"urls"`
	} `yaml:"entries"`
}

// fromIndex downloads a chart from a HelmRepository that is served over HTTP.
func (f *Finder) fromIndex(ctx context.Context, from source, name, version string) (Archive, error) {
	base, err := url.Parse(from.spec.URL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" {
		return Archive{}, errors.New("its url is not of the form https://HOST/PATH, and its type is not oci")
	}
	if login := f.login(ctx, from); login != nil {
		base.User = login
	}
	base = base.JoinPath("index.yaml")
	listed, err := once(f, "index "+base.String(), func() (listed index, err error) {
		data, err := get(ctx, http.DefaultClient, base, maxIndex)
		if err == nil && (yaml.Unmarshal(data, &listed) != nil || listed.Entries == nil) {
			err = errors.New("it is not the index of a Helm repository")
		}
		return listed, err
	})
	if err != nil {
		return Archive{}, fmt.Errorf("index.yaml: %w", err)
	}
	entries := listed.Entries[name]
	versions := make([]string, len(entries))
	for i, entry := range entries {
		versions[i] = entry.Version
	}
	best := newest(versions, version)
	chosen := slices.Index(versions, best)
	if best == "" || len(entries[chosen].URLs) == 0 {
		return Archive{}, fmt.Errorf("it has no version %s of the chart %s", text.Name(version), text.Name(name))
	}
	address, err := base.Parse(entries[chosen].URLs[0])
	if err != nil {
		return Archive{}, errors.New("the chart's URL in its index is malformed")
	}
	if sameServer := address.Scheme == base.Scheme && address.Host == base.Host; address.User == nil && (sameServer || from.spec.PassCredentials) {
		address.User = base.User
	}
	return once(f, "chart "+address.String(), func() (Archive, error) {
		data, err := get(ctx, http.DefaultClient, address, maxChart)
		if err != nil {
			return Archive{}, fmt.Errorf("the chart %s: %w", text.Name(name), err)
		}
		return newArchive(data), nil
	})
}

// newest returns the version that is spelt as wanted, or else the highest in that range, or "".
func newest(versions []string, wanted string) string {
	if slices.Contains(versions, wanted) {
		return wanted
	}
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return ""
	}
	best, spelt := (*semver.Version)(nil), ""
	for _, candidate := range versions {
		v, err := semver.StrictNewVersion(strings.TrimPrefix(candidate, "v"))
		if err == nil && constraint.Check(v) && (best == nil || v.GreaterThan(best)) {
			best, spelt = v, candidate
		}
	}
	return spelt
}

// login returns the user and password in a source's secretRef, or nil. They go only where the
// cluster's own object sends them already: a pull request must not be able to name another server.
func (f *Finder) login(ctx context.Context, from source) *url.Userinfo {
	if from.live == nil {
		return nil
	}
	live, next := from.live.Spec, from.spec
	sameRecipient := live.URL == next.URL && live.Insecure == next.Insecure && live.PassCredentials == next.PassCredentials
	if next.SecretRef.Name == "" || live.SecretRef != next.SecretRef || !sameRecipient {
		return nil
	}
	key := types.NamespacedName{Namespace: from.namespace, Name: next.SecretRef.Name}
	login, _ := once(f, "secret "+key.String(), func() (*url.Userinfo, error) { // without it, the server's refusal is reported
		ctx, cancel := context.WithTimeout(ctx, readTime)
		defer cancel()
		var secret corev1.Secret
		if err := f.Cluster.Get(ctx, key, &secret); err != nil || secret.Data["username"] == nil {
			return nil, err
		}
		return url.UserPassword(string(secret.Data["username"]), string(secret.Data["password"])), nil
	})
	return login
}
