package metrics

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestAFailedPatchIsCountedUnderACodeThatStartsAtZero(t *testing.T) {
	for want, err := range map[string]error{
		"403":     apierrors.NewForbidden(schema.GroupResource{}, "web", nil),
		"409":     fmt.Errorf("patching: %w", apierrors.NewConflict(schema.GroupResource{}, "web", nil)),
		"429":     apierrors.NewTooManyRequests("slow down", 1),
		"504":     apierrors.NewTimeoutError("etcd", 1),
		"timeout": &url.Error{Op: "Patch", Err: context.DeadlineExceeded},
		"network": &url.Error{Op: "Patch", Err: syscall.ECONNREFUSED},
	} {
		if got := ErrorCode(err); got != want || !slices.Contains(ErrorCodes(), got) {
			t.Errorf("ErrorCode(%v) = %s, want %s, one of %s", err, got, want, ErrorCodes())
		}
	}
}
