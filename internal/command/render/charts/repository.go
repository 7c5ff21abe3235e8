package charts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/fluxcd/pkg/version"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// chartName is what source-controller allows as the name of a chart in a HelmRepository.
var chartName = regexp.MustCompile(`^([a-z0-9-]+/?\.?)+$`)

// fromHelmRepository gets the chart that a HelmChart asks a HelmRepository for.
func (f *Finder) fromHelmRepository(ctx context.Context, from source, want gitops.Spec) (Content, error) {
	if !chartName.MatchString(want.Chart) {
		return Content{}, Refuse("source-controller refuses the name " + text.Name(want.Chart) + ": a chart's has only a-z, 0-9, dashes, dots and slashes")
	}
	archive, err := f.fromRepository(ctx, from.spec.SourceSpec, f.accessTo(ctx, from), want.Chart, want.Version)
	content := Content{Archive: archive, IgnoreMissingValuesFiles: want.IgnoreMissingValuesFiles}
	for _, name := range want.ValuesFiles {
		content.ValuesFiles = append(content.ValuesFiles, ValuesFile{Name: name, InChart: true})
	}
	return content, err
}

// fromRepository downloads a version of a chart, or the highest in a range, from a Helm repository of either type.
func (f *Finder) fromRepository(ctx context.Context, repository gitops.SourceSpec, with access, name, wanted string) (Archive, error) {
	wanted = cmp.Or(wanted, "*")
	if repository.Type == "oci" {
		return f.fromOCIHelmRepository(ctx, repository, with, name, wanted)
	}
	base, err := url.Parse(repository.URL)
	if err != nil || !isHTTP(base) {
		return Archive{}, errors.New("its url is not of the form https://HOST/PATH, and its type is not oci")
	}
	listed, err := f.index(ctx, base, with)
	if err != nil {
		return Archive{}, fmt.Errorf("index.yaml: %w", err)
	}
	if len(listed[name]) == 0 {
		return Archive{}, with.absent("it has no chart "+text.Name(name), repository.URL)
	}
	entry := choose(listed[name], wanted)
	if entry == nil || len(entry.URLs) == 0 { // a server that shows us other versions is not hiding this one
		return Archive{}, Refusal{fmt.Sprintf("it has no version %s of the chart %s", text.Name(wanted), text.Name(name)), repository.URL}
	}
	address, err := resolve(base, entry.URLs[0])
	if err != nil {
		return Archive{}, err
	}
	sameServer := address.Scheme == base.Scheme && address.Host == base.Host
	if !sameServer && !repository.PassCredentials {
		with.user, with.password = "", ""
	}
	archive, err := f.archive(ctx, address, entry.Digest, with)
	if err != nil {
		return Archive{}, fmt.Errorf("the chart %s: %w", text.Name(name), err)
	}
	return archive, nil
}

func isHTTP(address *url.URL) bool { return address.Scheme == "http" || address.Scheme == "https" }

func (f *Finder) index(ctx context.Context, base *url.URL, with access) (index, error) {
	address := base.JoinPath("index.yaml")
	key := download{"index", address.String(), with}
	return f.indexes.Try(key, func() (listed index, err error) {
		client, err := f.client(with)
		if err != nil {
			return nil, err
		}
		kept := f.cache().record(key)
		asked := request{client: client, address: address, user: with.user, password: with.password, limit: maxIndex, known: kept.Validator}
		served, err := asked.stream(ctx, func(body io.Reader) (err error) {
			listed, err = readIndex(body)
			return err
		})
		switch {
		case errors.Is(err, errUnchanged):
			return kept.Index, nil
		case errors.Is(err, statusError(http.StatusNotFound)):
			return nil, with.absent(err.Error(), address.String())
		case err == nil && served != validator{}:
			f.cache().keepRecord(key, record{Validator: served, Index: listed})
		}
		return listed, err
	})
}

// archive downloads a chart, unless the copy in the cache has the digest that the index lists, or the server confirms it.
// A download need not have that digest, since source-controller does not ask for it either.
func (f *Finder) archive(ctx context.Context, address *url.URL, listedDigest string, with access) (Archive, error) {
	key := download{"chart", address.String(), with}
	return f.archives.Try(key, func() (Archive, error) {
		client, err := f.client(with)
		if err != nil {
			return Archive{}, err
		}
		kept, known, found := f.cache().chart(key)
		if found && kept.Digest.Encoded() == strings.TrimPrefix(listedDigest, "sha256:") {
			return kept, nil
		}
		data, served, err := request{client: client, address: address, user: with.user, password: with.password, limit: maxChart, known: known}.get(ctx)
		switch {
		case errors.Is(err, errUnchanged):
			return kept, nil
		case errors.Is(err, statusError(http.StatusNotFound)):
			return Archive{}, with.absent(err.Error(), address.String())
		case err != nil:
			return Archive{}, err
		case !bytes.HasPrefix(data, []byte("\x1f\x8b")): // such as a page on which to log in
			return Archive{}, with.absent("the server answers with something else than an archive", address.String())
		}
		chart := newArchive(data)
		f.cache().keepChart(key, chart, served)
		return chart, nil
	})
}

// resolve returns the address of an archive. A relative one gets the query of the repository's URL, which may be a token.
func resolve(base *url.URL, listed string) (*url.URL, error) {
	address, err := url.Parse(listed)
	switch {
	case err != nil:
		return nil, errors.New("the chart's URL in its index is malformed")
	case !address.IsAbs():
		address = base.JoinPath("index.yaml").ResolveReference(address)
		address.RawQuery = base.RawQuery
	case !isHTTP(address):
		return nil, Refusal{"its index points to " + text.Name(address.Scheme+"://") + ", which source-controller does not follow", listed}
	}
	return address, nil
}

// choose returns the entry that is spelt as wanted, or else the highest in that range, or nil. Of equal versions it takes the one created last.
func choose(entries []indexEntry, wanted string) (chosen *indexEntry) {
	if i := slices.IndexFunc(entries, func(e indexEntry) bool { return e.Version == wanted && e.valid() }); i >= 0 {
		return &entries[i]
	}
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return nil
	}
	var highest *semver.Version
	for i, entry := range entries {
		v, err := version.ParseVersion(entry.Version)
		if err != nil || !constraint.Check(v) || !entry.valid() {
			continue
		}
		if chosen == nil || cmp.Or(v.Compare(highest), entry.created().Compare(chosen.created())) > 0 {
			chosen, highest = &entries[i], v
		}
	}
	return chosen
}

// valid reports whether source-controller keeps an entry, as far as the fields that we read decide that.
func (e indexEntry) valid() bool {
	_, err := semver.NewVersion(e.Version)
	return err == nil && slices.Contains([]string{"", "application", "library"}, e.Type)
}

func (e indexEntry) created() time.Time {
	at, _ := time.Parse(time.RFC3339, strings.TrimSpace(e.Created)) // the zero time is before any other
	return at
}
