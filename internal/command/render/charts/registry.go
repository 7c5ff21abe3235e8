package charts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/fluxcd/pkg/version"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	// oldChartLayer is what Helm pushed before 3.7, and still pulls.
	oldChartLayer = "application/tar+gzip"
)

// pulled is a layer, and the revision that source-controller gives it.
type pulled struct {
	Archive
	revision string
}

// ociRepository is a repository in an OCI registry.
type ociRepository struct {
	*remote.Repository
	access
	// client sends no login.
	client *http.Client
	disk   cache
}

// fromOCIRepository pulls what an OCIRepository names. Its digest goes before its range, and that before its tag.
func (f *Finder) fromOCIRepository(ctx context.Context, from source) (pulled, error) {
	spec, with := from.spec, f.accessTo(ctx, from)
	mediaType := spec.LayerSelector.MediaType
	key := download{fmt.Sprintf("artifact %q %q %t", spec.Ref, mediaType, spec.Insecure), spec.URL, with}
	return f.pull(ctx, key, spec.Insecure, func(ctx context.Context, r ociRepository) (pulled, error) {
		if spec.Insecure && r.speaksTLS(ctx) {
			r.PlainHTTP = false
		}
		name := cmp.Or(spec.Ref.Digest, spec.Ref.Tag, "latest")
		if spec.Ref.Digest == "" && spec.Ref.SemVer != "" {
			highest, err := r.highestTag(ctx, spec.Ref, mediaType == chartLayer)
			if err != nil {
				return pulled{}, err
			}
			name = highest
		}
		return r.pullLayer(ctx, name, func(layer oci.Descriptor) bool { return mediaType == "" || layer.MediaType == mediaType })
	})
}

// fromOCIHelmRepository pulls a chart as Helm does: a whole version is a tag, and a range sees only tags that are strictly versions.
func (f *Finder) fromOCIHelmRepository(ctx context.Context, repository gitops.SourceSpec, with access, name, wanted string) (Archive, error) {
	key := download{fmt.Sprintf("version %q %t", wanted, repository.Insecure), strings.TrimRight(repository.URL, "/") + "/" + name, with}
	found, err := f.pull(ctx, key, repository.Insecure, func(ctx context.Context, r ociRepository) (pulled, error) {
		tag := tagOfVersion(wanted)
		if _, err := version.ParseVersion(wanted); err != nil {
			tag, err = r.highest(ctx, wanted, strictVersionOf)
			if err != nil {
				return pulled{}, err
			}
		}
		return r.pullLayer(ctx, tag, func(layer oci.Descriptor) bool {
			return layer.MediaType == chartLayer || layer.MediaType == oldChartLayer
		})
	})
	return found.Archive, err
}

func strictVersionOf(tag string) string {
	if _, err := semver.StrictNewVersion(versionOfTag(tag)); err != nil {
		return ""
	}
	return versionOfTag(tag)
}

// pull runs a download from the repository at a key's address, once.
func (f *Finder) pull(ctx context.Context, key download, insecure bool, get func(context.Context, ociRepository) (pulled, error)) (pulled, error) {
	found, err := f.pulls.Try(key, func() (pulled, error) {
		ctx, cancel := context.WithTimeout(ctx, downloadTime)
		defer cancel()
		name, isOCI := strings.CutPrefix(key.address, "oci://")
		repository, err := remote.NewRepository(name)
		if err != nil || !isOCI {
			return pulled{}, errors.New("its url is not of the form oci://HOST/REPOSITORY")
		}
		transport, err := f.client(key.access)
		if err != nil {
			return pulled{}, err
		}
		client := &auth.Client{Client: transport, Cache: auth.NewCache()}
		if key.user != "" {
			client.Credential = auth.StaticCredential(repository.Reference.Host(), auth.Credential{Username: key.user, Password: key.password})
		} else if !insecure && !key.anonymous { // those of docker login are not sent in the clear
			if store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{}); err == nil {
				client.Credential = credentials.Credential(store)
			}
		}
		repository.Client, repository.PlainHTTP = client, insecure
		return get(ctx, ociRepository{repository, key.access, transport, f.cache()})
	})
	if refused, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		err = fmt.Errorf("the registry answers %d %s", refused.StatusCode, http.StatusText(refused.StatusCode))
	}
	return found, err
}

// speaksTLS reports whether a registry answers over HTTPS, which an insecure OCIRepository tries before HTTP.
func (r ociRepository) speaksTLS(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	ping, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+r.Reference.Host()+"/v2/", nil)
	if err != nil {
		return false
	}
	response, err := r.client.Do(ping) //nolint:gosec // the registry that the user's manifest names
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK || response.StatusCode == http.StatusUnauthorized
}

// pullLayer downloads the first layer that fits, of a tag or a digest.
func (r ociRepository) pullLayer(ctx context.Context, name string, fits func(oci.Descriptor) bool) (pulled, error) {
	described, encoded, err := oras.FetchBytes(ctx, r.Repository, name, oras.DefaultFetchBytesOptions)
	if errors.Is(err, errdef.ErrNotFound) {
		if r.incomplete { // a registry that shows us other tags is not hiding this one
			tags, _ := r.tags(ctx)
			r.incomplete = len(tags) == 0
		}
		return pulled{}, r.absent("the registry has no version "+text.Name(name), r.Reference.String())
	} else if err != nil {
		return pulled{}, err
	}
	var manifest oci.Manifest
	err = json.Unmarshal(encoded, &manifest)
	if err != nil || len(manifest.Layers) == 0 {
		return pulled{}, errors.New(text.Name(name) + " is not an artifact with layers")
	}
	i := slices.IndexFunc(manifest.Layers, fits)
	if i < 0 {
		return pulled{}, Refusal{text.Name(name) + " has no layer with a chart", r.Reference.String()}
	} else if manifest.Layers[i].Size > maxChart {
		return pulled{}, tooLarge(maxChart)
	}
	layer, err := r.layer(ctx, manifest.Layers[i])
	if errors.Is(err, errdef.ErrNotFound) {
		return pulled{}, r.absent("the registry has lost the content of "+text.Name(name), r.Reference.String())
	}
	revision := described.Digest.String()
	if isDigest := strings.Contains(name, ":"); !isDigest {
		revision = name + "@" + revision
	}
	return pulled{layer, revision}, err
}

// layer downloads a layer, unless it is in the cache.
// The key has the repository and the login, so that another registry cannot get a private chart rendered by naming its digest.
func (r ociRepository) layer(ctx context.Context, described oci.Descriptor) (Archive, error) {
	key := download{fmt.Sprintf("layer %s %d", described.Digest, described.Size), r.Reference.String(), r.access}
	if kept, _, found := r.disk.chart(key); found {
		return kept, nil
	}
	data, err := content.FetchAll(ctx, r.Repository, described)
	if err != nil {
		return Archive{}, err
	}
	layer := newArchive(data)
	r.disk.keepChart(key, layer, validator{})
	return layer, nil
}

// highestTag returns the tag for an OCIRepository's range. An underscore stands for a plus only if its layerSelector names Helm's layer.
func (r ociRepository) highestTag(ctx context.Context, ref gitops.Version, isHelm bool) (string, error) {
	filter, err := regexp.Compile(ref.SemverFilter)
	if err != nil {
		return "", Refuse("its semverFilter is malformed: " + err.Error())
	}
	return r.highest(ctx, ref.SemVer, func(tag string) string {
		switch {
		case !filter.MatchString(tag):
			return ""
		case isHelm:
			return versionOfTag(tag)
		}
		return tag
	})
}

// highest returns the tag with the highest version in a range. The function returns a tag's version, or "" to leave it out.
func (r ociRepository) highest(ctx context.Context, wanted string, versionOf func(tag string) string) (string, error) {
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return "", Refuse("the version " + text.Name(wanted) + " is neither a version nor a range")
	}
	tags, err := r.tags(ctx)
	if err != nil {
		return "", err
	}
	versions := make([]string, len(tags))
	for i, tag := range tags {
		versions[i] = versionOf(tag)
	}
	if fitting := version.Sort(constraint, versions); len(fitting) > 0 {
		return tagOfVersion(fitting[0]), nil
	}
	r.incomplete = r.incomplete && len(tags) == 0
	return "", r.absent("the registry has no version "+text.Name(wanted), r.Reference.String())
}

func (r ociRepository) tags(ctx context.Context) ([]string, error) {
	tags, err := registry.Tags(ctx, r.Repository)
	// The 404 may also be that of the server that hands out tokens, which says nothing of the repository.
	refused, answered := errors.AsType[*errcode.ErrorResponse](err)
	if answered && refused.StatusCode == http.StatusNotFound && strings.HasSuffix(refused.URL.Path, "/tags/list") {
		return nil, r.absent("the registry has no such repository", r.Reference.String())
	}
	return tags, err
}
