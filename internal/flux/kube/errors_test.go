package kube

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestRBACIsNotBlamedForARefusalByAnAdmissionPolicy(t *testing.T) {
	for cause, want := range map[string]bool{
		`User "a" cannot patch resource "helmreleases"`:                                          true,
		"ValidatingAdmissionPolicy 'a' with binding 'a' denied request: may not change the spec": false,
	} {
		err := (&Client{}).Advise(apierrors.NewForbidden(schema.GroupResource{Resource: "helmreleases"}, "web", errors.New(cause)))
		if got := strings.Contains(err.Error(), "RBAC"); got != want || !apierrors.IsForbidden(err) {
			t.Errorf("got %q", err)
		}
	}
}
