package kube

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Advise adds to the error of a request what to do about it, where that is known.
func (c *Client) Advise(err error) error {
	var status apierrors.APIStatus
	switch {
	case err == nil || errors.Is(err, ErrNoReleaseAPI):
		return err
	case apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "' denied request: "): // that is an admission policy, which says why
		return fmt.Errorf("%w; grant that with RBAC (deploy/base/rbac.yaml has the watcher's rules)", err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s refused the credentials; log in again, or check --kubeconfig and --context", c.Config.Host)
	case errors.As(err, &status):
		return err
	}
	return fmt.Errorf("cannot reach the cluster at %s (%w); check that it is up, and --kubeconfig and --context", c.Config.Host, err)
}

// IsAbsent reports whether the API server itself said that an object does not
// exist. A bare 404 from a proxy in front of it says nothing about the object.
func IsAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}
