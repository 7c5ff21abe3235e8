package kube

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// client-go's discovery reads the resources of every group, where we need those of one or two.

// Groups returns the versions in which each API group is served, the preferred one first.
func (c *Client) Groups(ctx context.Context) (map[string][]string, error) {
	list, err := discover[metav1.APIGroupList](ctx, c, "/apis")
	groups := map[string][]string{"": {"v1"}}
	for _, group := range list.Groups {
		for _, version := range group.Versions {
			groups[group.Name] = append(groups[group.Name], version.Version)
		}
	}
	return groups, err
}

// Resources returns what one version of a group serves.
func (c *Client) Resources(ctx context.Context, of schema.GroupVersion) ([]metav1.APIResource, error) {
	list, err := discover[metav1.APIResourceList](ctx, c, rootOf(of.Group), of.Group, of.Version)
	return list.APIResources, err
}

// OpenAPI returns the schemas of an API version, as an OpenAPI v3 document.
func (c *Client) OpenAPI(ctx context.Context, apiVersion string) ([]byte, error) {
	return c.raw.Get().AbsPath("/openapi/v3/apis", apiVersion).SetHeader("Accept", "application/json").DoRaw(ctx)
}

// discover reads one of the documents in which the API server says what it serves.
func discover[T any](ctx context.Context, c *Client, path ...string) (document T, err error) {
	err = decode(ctx, c.raw.Get().AbsPath(path...), func(d *json.Decoder) error { return d.Decode(&document) })
	return document, err
}

func rootOf(group string) string {
	if group == "" {
		return "/api"
	}
	return "/apis"
}
