package watcher

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"

	eventv1 "github.com/fluxcd/pkg/apis/event/v1beta1"
	"github.com/fluxcd/pkg/apis/meta"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

// forwarder is the URL of Flux's notification-controller.
type forwarder string

// fluxEvent turns an event into what notification-controller takes. Its PagerDuty
// provider opens an incident on any error, and resolves it on any other event whose
// reason is not Progressing. So only a recovery may keep its own reason.
func fluxEvent(event *notice) eventv1.Event {
	payload := eventv1.Event{
		InvolvedObject: event.InvolvedObject, Severity: eventv1.EventSeverityInfo, Timestamp: event.LastTimestamp,
		Reason: event.Reason, Message: event.Message,
		ReportingController: event.ReportingController, ReportingInstance: event.ReportingInstance,
		// Without a token, the receiver takes a second edit of the same key for a duplicate.
		Metadata: map[string]string{release.Group + "/" + eventv1.MetaTokenKey: event.Name},
	}
	maps.Copy(payload.Metadata, event.Annotations)
	if event.withholds {
		payload.Severity = eventv1.EventSeverityError
	} else if !event.resolves {
		payload.Reason = meta.ProgressingReason
	}
	return payload
}

func (url forwarder) post(ctx context.Context, event *notice) error {
	body, err := json.Marshal(fluxEvent(event))
	if err != nil {
		return finalError{err}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(url), bytes.NewReader(body))
	if err != nil {
		return finalError{err}
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	err = fmt.Errorf("the receiver answered %d", response.StatusCode)
	switch code := response.StatusCode; {
	case code < http.StatusMultipleChoices || code == http.StatusTooManyRequests: // its answer to a duplicate
		return nil
	case code < http.StatusInternalServerError:
		return finalError{err}
	}
	return err
}
