package metrics

import (
	"context"
	"errors"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ErrorCode is the HTTP status of a failed request, or what kept it from getting one.
func ErrorCode(err error) string {
	var status apierrors.APIStatus
	switch {
	case errors.As(err, &status):
		return strconv.Itoa(int(status.Status().Code))
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	}
	return "network"
}

// ErrorCodes lists the codes that an API server and its webhooks are known to give.
func ErrorCodes() []string {
	return []string{"400", "401", "403", "404", "409", "422", "429", "500", "502", "503", "504", "timeout", "network"}
}
