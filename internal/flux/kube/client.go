// Package kube reads from the API server. It caches nothing and writes nothing.
package kube

import (
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

// Client is safe for concurrent use.
type Client struct {
	// Reader reads ConfigMaps and Secrets, and no other kind.
	client.Reader
	// Metadata reaches the metadata of any resource.
	Metadata metadata.Interface
	// Config and HTTP let further clients share the connection.
	Config *rest.Config
	HTTP   *http.Client

	raw rest.Interface
}

// New returns a client, without sending a request.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	// Callers bound the requests in flight, and the API server has its own fairness.
	config.QPS = -1
	// An old HelmRelease version would otherwise be reported with every patch.
	config.WarningHandler = rest.NoWarnings{}

	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the cluster's credentials: %w", err)
	}
	c := &Client{Config: config, HTTP: connection}
	c.Metadata, err = metadata.NewForConfigAndClient(config, c.HTTP)
	if err != nil {
		return nil, err
	}

	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.ConfigMap{}, &corev1.Secret{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	mapper := meta.NewDefaultRESTMapper(nil) // fixed, which spares a discovery of the whole API
	for _, kind := range []string{source.ConfigMap, source.Secret} {
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	c.Reader, err = client.New(config, client.Options{HTTPClient: c.HTTP, Scheme: scheme, Mapper: mapper})
	if err != nil {
		return nil, err
	}

	raw := rest.CopyConfig(config)
	raw.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	raw.ContentType, raw.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	c.raw, err = rest.UnversionedRESTClientForConfigAndClient(raw, c.HTTP)
	if err != nil {
		return nil, err
	}
	return c, nil
}
