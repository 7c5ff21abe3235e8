package kube

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"

	"github.com/values-watcher/values-watcher/internal/release"
)

// Item carries a release through client-go's list and watch machinery.
type Item struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Release *release.Release
}

// NewItem keeps what the rules read of a release.
func NewItem(obj *release.Object) *Item {
	return &Item{ObjectMeta: metav1.ObjectMeta{ResourceVersion: obj.Metadata.ResourceVersion}, Release: obj.Release()}
}

// DeepCopyObject shares the Release, which is never changed.
func (i *Item) DeepCopyObject() runtime.Object { return new(*i) }

// WatchReleases opens a watch whose events hold an *Item. It decodes each event
// straight into the fields that we read, in one pass for all API versions.
func (c *Client) WatchReleases(ctx context.Context, version, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := withOptions(c.releases(version, namespace), &options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcherWithLogger(klog.FromContext(ctx), &eventDecoder{body, json.NewDecoder(body)}, reporter), nil
}

type eventDecoder struct {
	body    io.Closer
	decoder *json.Decoder
}

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object struct {
			release.Object
			// The object of an error event is a Status.
			Code    int32               `json:"code"`
			Reason  metav1.StatusReason `json:"reason"`
			Message string              `json:"message"`
		} `json:"object"`
	}
	if err := decodeLoosely(d.decoder, &event); err != nil {
		return "", nil, err
	}
	obj := &event.Object
	if event.Type == watch.Error {
		return event.Type, &metav1.Status{Status: metav1.StatusFailure, Code: obj.Code, Reason: obj.Reason, Message: obj.Message}, nil
	}
	return event.Type, NewItem(&obj.Object), nil
}

func (d *eventDecoder) Close() { _ = d.body.Close() }
