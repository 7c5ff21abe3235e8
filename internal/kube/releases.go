package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/internal/release"
)

const pageSize = 500

// ErrNoReleaseAPI means that the cluster serves no version of HelmRelease that we know.
var ErrNoReleaseAPI = errors.New("the cluster does not serve HelmReleases (v2, v2beta2 or v2beta1); install Flux's helm-controller")

// ReleaseVersion returns the newest version of the HelmRelease API that the cluster serves.
func (c *Client) ReleaseVersion(ctx context.Context) (string, error) {
	var group metav1.APIGroup
	err := decode(ctx, c.raw.Get().AbsPath("/apis", release.Group), func(d *json.Decoder) error { return d.Decode(&group) })
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	for _, version := range []string{release.V2, release.V2beta2, release.V2beta1} {
		if slices.ContainsFunc(group.Versions, func(v metav1.GroupVersionForDiscovery) bool { return v.Version == version }) {
			return version, nil
		}
	}
	return "", ErrNoReleaseAPI
}

// GetRelease reads one release.
func (c *Client) GetRelease(ctx context.Context, version string, key release.Key) (*release.Object, error) {
	obj := &release.Object{}
	request := c.releases(version, key.Namespace).Name(key.Name)
	if err := decode(ctx, request, func(d *json.Decoder) error { return decodeLoosely(d, obj) }); err != nil {
		return nil, err
	}
	return obj, nil
}

// ListReleases hands over the releases that the options' selectors match as
// they arrive, so that a whole list is never in memory. An empty namespace is
// all of them. It returns the list's metadata.
func (c *Client) ListReleases(ctx context.Context, version, namespace string, options metav1.ListOptions,
	each func(*release.Object),
) (metav1.ListMeta, error) {
	options = metav1.ListOptions{LabelSelector: options.LabelSelector, FieldSelector: options.FieldSelector, Limit: pageSize}
	for {
		var list metav1.ListMeta
		request := withOptions(c.releases(version, namespace), &options)
		err := decode(ctx, request, func(d *json.Decoder) error { return decodeList(d, &list, each) })
		if err != nil || list.Continue == "" {
			return list, err
		}
		options.Continue = list.Continue
	}
}

func (c *Client) releases(version, namespace string) *rest.Request {
	return c.raw.Get().AbsPath("/apis", release.Group, version).NamespaceIfScoped(namespace, namespace != "").Resource(release.Resource)
}

func withOptions(request *rest.Request, options *metav1.ListOptions) *rest.Request {
	return request.SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func decode(ctx context.Context, request *rest.Request, from func(*json.Decoder) error) error {
	body, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if err := from(json.NewDecoder(body)); err != nil {
		return fmt.Errorf("read the API server's reply: %w", err)
	}
	_, _ = io.Copy(io.Discard, body) // lets the connection be used again
	return nil
}

// decodeLoosely skips a field of an unexpected type, so that one odd release cannot hide the others.
func decodeLoosely(d *json.Decoder, into any) error {
	err := d.Decode(into)
	if _, odd := errors.AsType[*json.UnmarshalTypeError](err); odd {
		return nil
	}
	return err
}

func decodeList(d *json.Decoder, list *metav1.ListMeta, each func(*release.Object)) error {
	if _, err := d.Token(); err != nil {
		return err
	}
	for d.More() {
		field, err := d.Token()
		switch {
		case err != nil:
		case field == "metadata":
			err = d.Decode(list)
		case field == "items":
			err = decodeItems(d, each)
		default:
			err = d.Decode(&json.RawMessage{})
		}
		if err != nil {
			return err
		}
	}
	_, err := d.Token() // fails on a list that was cut short
	return err
}

func decodeItems(d *json.Decoder, each func(*release.Object)) error {
	if open, err := d.Token(); err != nil || open == nil {
		return err
	}
	for d.More() {
		obj := &release.Object{}
		if err := decodeLoosely(d, obj); err != nil {
			return err
		}
		each(obj)
	}
	_, err := d.Token()
	return err
}
