package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// The functions in this file decode a custom resource's JSON straight into a
// type T that has only the fields that we read, in one pass for all API versions.

const pageSize = 500

// Get reads one object.
func Get[T any](ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace, name string) (*T, error) {
	obj := new(T)
	if err := decode(ctx, c.request(resource, namespace).Name(name), func(d *json.Decoder) error { return decodeLoosely(d, obj) }); err != nil {
		return nil, err
	}
	return obj, nil
}

// List hands over the objects that the options' selectors match as they arrive,
// so that a whole list is never in memory. An empty namespace is all of them. It
// returns the list's metadata.
func List[T any](ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
	each func(*T),
) (metav1.ListMeta, error) {
	options = metav1.ListOptions{LabelSelector: options.LabelSelector, FieldSelector: options.FieldSelector, Limit: pageSize}
	for {
		var list metav1.ListMeta
		request := withOptions(c.request(resource, namespace), &options)
		err := decode(ctx, request, func(d *json.Decoder) error { return decodeList(d, &list, each) })
		if err != nil || list.Continue == "" {
			return list, err
		}
		options.Continue = list.Continue
	}
}

// Watch opens a watch whose events hold what wrap makes of each object.
func Watch[T any](ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
	wrap func(*T) runtime.Object,
) (watch.Interface, error) {
	options.Watch = true
	body, err := withOptions(c.request(resource, namespace), &options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcherWithLogger(klog.FromContext(ctx), &eventDecoder[T]{body, json.NewDecoder(body), wrap}, reporter), nil
}

func (c *Client) request(resource schema.GroupVersionResource, namespace string) *rest.Request {
	return c.raw.Get().AbsPath(rootOf(resource.Group), resource.Group, resource.Version).NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource)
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

// decodeLoosely skips a field of an unexpected type, so that one odd object cannot hide the others.
func decodeLoosely(d *json.Decoder, into any) error {
	err := d.Decode(into)
	if _, odd := errors.AsType[*json.UnmarshalTypeError](err); odd {
		return nil
	}
	return err
}

// decodeFields reads one JSON object, and has each field's value read by value.
func decodeFields(d *json.Decoder, value func(field json.Token) error) error {
	if _, err := d.Token(); err != nil {
		return err
	}
	for d.More() {
		field, err := d.Token()
		if err == nil {
			err = value(field)
		}
		if err != nil {
			return err
		}
	}
	_, err := d.Token() // fails on an object that was cut short
	return err
}

func decodeList[T any](d *json.Decoder, list *metav1.ListMeta, each func(*T)) error {
	return decodeFields(d, func(field json.Token) error {
		switch field {
		case "metadata":
			return d.Decode(list)
		case "items":
			return decodeItems(d, each)
		}
		return d.Decode(&json.RawMessage{})
	})
}

func decodeItems[T any](d *json.Decoder, each func(*T)) error {
	if open, err := d.Token(); err != nil || open == nil {
		return err
	}
	for d.More() {
		obj := new(T)
		if err := decodeLoosely(d, obj); err != nil {
			return err
		}
		each(obj)
	}
	_, err := d.Token()
	return err
}

type eventDecoder[T any] struct {
	body    io.Closer
	decoder *json.Decoder
	wrap    func(*T) runtime.Object
}

// Decode relies on the API server's writing an event's type before its object.
func (d *eventDecoder[T]) Decode() (eventType watch.EventType, object runtime.Object, err error) {
	err = decodeFields(d.decoder, func(field json.Token) error {
		switch {
		case field == "type":
			return d.decoder.Decode(&eventType)
		case field != "object":
			return d.decoder.Decode(&json.RawMessage{})
		case eventType == watch.Error:
			object = &metav1.Status{}
			return d.decoder.Decode(object)
		}
		obj := new(T)
		err := decodeLoosely(d.decoder, obj)
		object = d.wrap(obj)
		return err
	})
	return eventType, object, err
}

func (d *eventDecoder[T]) Close() { _ = d.body.Close() }
