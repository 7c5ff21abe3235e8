package index

import (
	"context"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
)

var (
	configMap = source.ID{Kind: source.ConfigMap, Namespace: "apps", Name: "shared"}
	secret    = source.ID{Kind: source.Secret, Namespace: "apps", Name: "shared"}

	web = release.Key{Namespace: "apps", Name: "web"}
	api = release.Key{Namespace: "apps", Name: "api"}
)

type data = map[string]string

// fixture is an index over a cluster that holds one object, served as either kind.
type fixture struct {
	*Index
	client.Reader
	t *testing.T

	object    *corev1.ConfigMap
	version   int
	failure   error
	afterRead func() // runs while the answer is on its way
	reads     int
	clock     time.Time
}

func newFixture(t *testing.T, content data) *fixture {
	f := &fixture{t: t, clock: time.Unix(1000, 0), afterRead: func() {}}
	f.Index = New(f, func() time.Time { return f.clock })
	f.put(content)
	return f
}

// put writes the object, or deletes it given nil, and returns the resourceVersion that a watch reports.
func (f *fixture) put(content data) string {
	f.clock, f.object = f.clock.Add(time.Second), nil
	if content == nil {
		return ""
	}
	f.version++
	f.object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{UID: "uid-1", ResourceVersion: strconv.Itoa(f.version)}, Data: content}
	return f.object.ResourceVersion
}

func (f *fixture) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	defer f.afterRead()
	f.reads++
	if f.failure != nil {
		return f.failure
	}
	if f.object == nil || key != (client.ObjectKey{Namespace: "apps", Name: "shared"}) {
		return apierrors.NewNotFound(corev1.Resource("configmaps"), key.Name)
	}
	switch out := into.(type) {
	case *corev1.ConfigMap:
		f.object.DeepCopyInto(out)
	case *corev1.Secret:
		out.ObjectMeta, out.Data = f.object.ObjectMeta, map[string][]byte{}
		for name, content := range f.object.Data {
			out.Data[name] = []byte(content)
		}
	}
	return nil
}

func (f *fixture) read(id source.ID) (users map[release.Key]bool, edited bool) {
	f.t.Helper()
	users, edited, err := f.Read(f.t.Context(), id)
	if err != nil {
		f.t.Fatal(err)
	}
	return users, edited
}

// look has the release web use one key, reads it, and returns what was found.
func (f *fixture) look(id source.ID, key string, role source.Role) source.Reading {
	f.t.Helper()
	f.Track(web, []source.Use{{ID: id, Key: key, Role: role}})
	f.read(id)
	return f.View(web)[0]
}

func valuesFrom(id source.ID, keys ...string) []source.Use {
	uses := make([]source.Use, len(keys))
	for i, key := range keys {
		uses[i] = source.Use{ID: id, Key: key}
	}
	return uses
}
