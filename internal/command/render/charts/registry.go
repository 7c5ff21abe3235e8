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
	"github.com/opencontainers/go-digest"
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

const chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

// pulled is a layer, and the digest of the manifest that it is in.
type pulled struct {
	Archive
	manifest digest.Digest
}

// pull downloads the first layer of a media type from an OCI registry, or the first of all.
func (f *Finder) pull(ctx context.Context, from source, address string, wanted gitops.Version, mediaType string) (pulled, error) {
	login := f.login(ctx, from)
	key := fmt.Sprintf("pull %q %q %q %t %q", address, wanted, mediaType, from.spec.Insecure, login)
	found, err := once(f, key, func() (pulled, error) {
		ctx, cancel := context.WithTimeout(ctx, downloadTime)
		defer cancel()
		name, isOCI := strings.CutPrefix(address, "oci://")
		repository, err := remote.NewRepository(name)
		if err != nil || !isOCI {
			return pulled{}, errors.New("its url is not of the form oci://HOST/REPOSITORY")
		}
		client := &auth.Client{Cache: auth.NewCache()}
		if login != nil {
			password, _ := login.Password()
			client.Credential = auth.StaticCredential(repository.Reference.Host(), auth.Credential{Username: login.Username(), Password: password})
		} else if store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{}); err == nil && !from.spec.Insecure {
			client.Credential = credentials.Credential(store) // of docker login, which are not sent in the clear
		}
		repository.Client, repository.PlainHTTP = client, from.spec.Insecure
		return pullLayer(ctx, repository, wanted, mediaType)
	})
	if refused, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		err = fmt.Errorf("the registry answers %d %s", refused.StatusCode, http.StatusText(refused.StatusCode))
	}
	return found, err
}

func pullLayer(ctx context.Context, repository *remote.Repository, wanted gitops.Version, mediaType string) (pulled, error) {
	tag, err := resolve(ctx, repository, wanted)
	if err != nil {
		return pulled{}, err
	}
	described, encoded, err := oras.FetchBytes(ctx, repository, tag, oras.DefaultFetchBytesOptions)
	if errors.Is(err, errdef.ErrNotFound) {
		return pulled{}, errors.New("the registry has no version " + text.Name(tag))
	} else if err != nil {
		return pulled{}, err
	}
	var manifest oci.Manifest
	if err := json.Unmarshal(encoded, &manifest); err != nil {
		return pulled{}, errors.New("the manifest of " + text.Name(tag) + " is malformed")
	}
	i := slices.IndexFunc(manifest.Layers, func(layer oci.Descriptor) bool { return mediaType == "" || layer.MediaType == mediaType })
	if i < 0 {
		return pulled{}, errors.New(text.Name(tag) + " has no layer with a chart")
	} else if manifest.Layers[i].Size > maxChart {
		return pulled{}, fmt.Errorf("the chart is larger than %d MiB", maxChart>>20)
	}
	data, err := content.FetchAll(ctx, repository, manifest.Layers[i])
	return pulled{newArchive(data), described.Digest}, err
}

// resolve returns the digest or tag that a ref stands for. A tag has an underscore where a version has a plus.
func resolve(ctx context.Context, repository *remote.Repository, wanted gitops.Version) (string, error) {
	if wanted.Digest != "" || wanted.SemVer == "" {
		return cmp.Or(wanted.Digest, wanted.Tag, "latest"), nil
	}
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(wanted.SemVer, "v")); err == nil {
		exact := strings.ReplaceAll(wanted.SemVer, "+", "_")
		if _, err := repository.Resolve(ctx, exact); err == nil {
			return exact, nil // some registries do not list their tags
		}
	}
	filter, err := regexp.Compile(wanted.SemverFilter)
	if err != nil {
		return "", fmt.Errorf("its semverFilter is malformed: %w", err)
	}
	tags, err := registry.Tags(ctx, repository)
	if err != nil {
		return "", err
	}
	var versions []string
	for _, tag := range tags {
		if filter.MatchString(tag) {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
	}
	if version := newest(versions, wanted.SemVer); version != "" {
		return strings.ReplaceAll(version, "+", "_"), nil
	}
	return "", errors.New("the registry has no version " + text.Name(wanted.SemVer))
}
