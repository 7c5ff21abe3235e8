package proxy

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// On limits a fault to the requests with this verb and resource; "" is any.
func On(verb, resource string, fault Fault) Fault {
	return func(request Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if request.Is(verb, resource) {
			fault(request, w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// Refuse answers with a status code, as an API server would.
func Refuse(code int) Fault {
	return func(request Request, w http.ResponseWriter, r *http.Request, _ http.Handler) {
		resource := schema.GroupResource{Resource: request.Resource}
		status := apierrors.NewGenericServerResponse(code, r.Method, resource, request.Name, "refused by the test's proxy", 0, false).Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(status)
	}
}

// Hang never answers.
func Hang(_ Request, _ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

// LoseReply lets a request take effect, and then reports a time-out.
func LoseReply(request Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	Refuse(http.StatusGatewayTimeout)(request, w, r, next)
}

// Around lets a request through, and calls answered before the client can have the reply.
func Around(asked, answered func()) Fault {
	return func(_ Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		asked()
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		answered()
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}
}

// Expire opens a watch, and ends it at once with 410 Gone.
func Expire(_ Request, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write([]byte(`{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`))
}

// Silence opens a watch, and then neither sends an event nor ends it.
func Silence(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}
