package deploy_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/values-watcher/values-watcher/internal/api"
)

// fill gives every field a value, so that a field that is added to the types is tested too.
func fill(t *testing.T, v reflect.Value) {
	t.Helper()
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(t, v.Field(i))
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(t, v.Index(0))
	case v.Kind() == reflect.String:
		v.SetString("text")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(7)
	default:
		t.Fatalf("the test cannot fill a %s", v.Type())
	}
}

// expectOnlyFieldsOf checks that each field of a schema is described, and is in a filled value.
func expectOnlyFieldsOf(t *testing.T, value any, schema map[string]any, path string) {
	t.Helper()
	if items, isList := schema["items"].(map[string]any); isList {
		expectOnlyFieldsOf(t, value.([]any)[0], items, path)
	}
	properties, _ := schema["properties"].(map[string]any)
	for name, property := range properties {
		if path == "" && name != "spec" && name != "status" {
			continue
		}
		field, found := value.(map[string]any)[name]
		if _, described := property.(map[string]any)["description"]; !found || !described {
			t.Fatalf("%s.%s is in the Go types: %t; it has a description: %t", path, name, found, described)
		}
		expectOnlyFieldsOf(t, field, property.(map[string]any), path+"."+name)
	}
}

func TestCRDHasExactlyTheFieldsOfTheGoTypes(t *testing.T) {
	a := newAdmin(t)
	a.world.InstallRolloutGroupCRD()
	full := api.RolloutGroup{ObjectMeta: metav1.ObjectMeta{Namespace: a.world.Namespace, Name: "full"}}
	fill(t, reflect.ValueOf(&full.Spec).Elem())
	fill(t, reflect.ValueOf(&full.Status).Elem())

	a.world.PutRolloutGroup(full)

	stored := a.world.RolloutGroup(full.Spec.Group)
	if diff := cmp.Diff(full.Spec, stored.Spec) + cmp.Diff(full.Status, stored.Status); diff != "" {
		t.Error(diff)
	}
	var fields any
	encoded, err := json.Marshal(full)
	must(t, err)
	must(t, json.Unmarshal(encoded, &fields))
	versions, _, _ := unstructured.NestedSlice(parse(t, read(t, root, "deploy/base/crd.yaml"))[0].Object, "spec", "versions")
	schema, _, _ := unstructured.NestedMap(versions[0].(map[string]any), "schema", "openAPIV3Schema")
	expectOnlyFieldsOf(t, fields, schema, "")

	if a.world.DeleteRolloutGroup(full.Spec.Group); a.world.RolloutGroup(full.Spec.Group) != nil {
		t.Error("the record outlasts its deletion")
	}
}

// record stores the record of the halted group shop.
func (a *admin) record() {
	a.t.Helper()
	a.kubectl("wait", "--for=condition=Established", "crd", api.RolloutGroups.GroupResource().String())
	a.world.PutRolloutGroup(api.RolloutGroup{
		ObjectMeta: metav1.ObjectMeta{Namespace: a.world.Namespace, Name: "shop"},
		Spec:       api.Spec{Group: "shop"},
		Status:     api.Status{Phase: api.Halted, HaltedBy: "web", Counts: api.Counts{Members: 10, Pending: 4, UnderWay: 0, Soaking: 2, Failed: 1, Done: 3}},
	})
}

func TestKubectlShowsAGroupsPhaseCountsAndWhoHaltsIt(t *testing.T) {
	a := newAdmin(t)
	a.apply("deploy/base")
	a.record()

	got := strings.Fields(a.kubectl("get", "rolloutgroups", "--namespace="+a.world.Namespace))

	want := strings.Fields("NAME PHASE MEMBERS PENDING UNDER-WAY SOAKING FAILED DONE HALTED-BY AGE shop Halted 10 4 0 2 1 3 web")
	if !slices.Equal(got[:len(got)-1], want) {
		t.Errorf("got %v", got)
	}
}
