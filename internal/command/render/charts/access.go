package charts

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
)

// access is how we ask a source's server. Equal ones get the same answers, so it serves as a key of what is downloaded.
type access struct {
	// user is "" for no login.
	user, password string
	// authority, certificate and key are in PEM, or "".
	authority, certificate, key string
	// unverified accepts any server's certificate.
	unverified bool
	// anonymous keeps back even the user's own docker login.
	anonymous bool
	// incomplete means that Flux may have credentials that we lack, and so may see more. Many servers answer a stranger with 404.
	incomplete bool
}

// accessTo reads the Secrets of a source. Credentials go only where the cluster's own
// object sends them already: a pull request must not be able to name another server.
func (f *Finder) accessTo(ctx context.Context, from source) access {
	spec := from.spec
	login, trust := f.secret(ctx, from.namespace, spec.SecretRef.Name), f.secret(ctx, from.namespace, spec.CertSecretRef.Name)
	if spec.CertSecretRef.Name == "" && from.kind == gitops.KindHelmRepository {
		trust = login // as in older versions of the API
	}
	a := access{authority: firstOf(trust, "ca.crt", "caFile")}
	a.unverified = from.kind == gitops.KindOCI && spec.Insecure && spec.CertSecretRef.Name == ""
	allowed := from.keepsRecipient()
	if allowed {
		a.certificate, a.key = firstOf(trust, "tls.crt", "certFile"), firstOf(trust, "tls.key", "keyFile")
		a.user, a.password = loginOf(from, login)
	}
	lacksLogin := spec.SecretRef.Name != "" && a.user == ""
	lacksCertificate := spec.CertSecretRef.Name != "" && (trust == nil || !allowed)
	hasCloudProvider := spec.Provider != "" && spec.Provider != "generic"
	hasOtherMeans := spec.ServiceAccountName != "" || spec.ProxySecretRef.Name != "" || hasCloudProvider
	a.incomplete = lacksLogin || lacksCertificate || hasOtherMeans
	return a
}

// keepsRecipient reports whether a source sends the same credentials to the same servers as the cluster's object does.
func (s source) keepsRecipient() bool {
	if s.live == nil {
		return false
	}
	live, next := s.live.Spec, s.spec
	sameServers := live.URL == next.URL && live.Insecure == next.Insecure && live.PassCredentials == next.PassCredentials
	return sameServers && live.SecretRef == next.SecretRef && live.CertSecretRef == next.CertSecretRef
}

// secret returns the data of a Secret, or nil if that cannot be had. Then the server's refusal is what gets reported.
func (f *Finder) secret(ctx context.Context, namespace, name string) map[string][]byte {
	if f.Cluster == nil || name == "" {
		return nil
	}
	key := types.NamespacedName{Namespace: namespace, Name: name}
	data, _ := f.secrets.Try(key, func() (map[string][]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, readTime)
		defer cancel()
		var secret corev1.Secret
		err := f.Cluster.Get(ctx, key, &secret)
		return secret.Data, err
	})
	return data
}

func firstOf(data map[string][]byte, keys ...string) string {
	for _, key := range keys {
		if len(data[key]) > 0 {
			return string(data[key])
		}
	}
	return ""
}

// loginOf returns the user and password that source-controller takes from a source's secretRef. Both are "" if there is none.
func loginOf(from source, secret map[string][]byte) (user, password string) {
	repository, isRegistry := strings.CutPrefix(from.spec.URL, "oci://")
	config := secret[corev1.DockerConfigJsonKey]
	if config != nil && isRegistry {
		user, password = dockerLogin(config, repository, from.kind == gitops.KindOCI)
	} else if from.kind == gitops.KindHelmRepository {
		user, password = string(secret["username"]), string(secret["password"])
	}
	if user == "" || password == "" {
		return "", ""
	}
	return user, password
}

// absent returns the error for what a server says it does not have. That is a Refusal, unless Flux may be shown more.
func (a access) absent(why, at string) error {
	if a.incomplete {
		return Doubt(Refusal{why, at}, "Flux may log in where we cannot")
	}
	return Refusal{why, at}
}

// client returns the HTTP client for an access. It trusts the access's authority as well as the system's.
func (f *Finder) client(a access) (*http.Client, error) {
	a = access{authority: a.authority, certificate: a.certificate, key: a.key, unverified: a.unverified}
	if a == (access{}) {
		return http.DefaultClient, nil
	}
	return f.clients.Try(a, func() (*http.Client, error) {
		config := &tls.Config{InsecureSkipVerify: a.unverified} //nolint:gosec // an insecure OCIRepository asks for that
		if a.authority != "" {
			trusted, err := x509.SystemCertPool()
			if err != nil {
				return nil, fmt.Errorf("cannot read the system's certificates: %w", err)
			}
			isPEM := trusted.AppendCertsFromPEM([]byte(a.authority))
			if !isPEM {
				return nil, errors.New("the CA in its Secret is not in PEM")
			}
			config.RootCAs = trusted
		}
		if a.certificate != "" || a.key != "" {
			pair, err := tls.X509KeyPair([]byte(a.certificate), []byte(a.key))
			if err != nil {
				return nil, errors.New("the client certificate and the key in its Secret are not a pair in PEM")
			}
			config.Certificates = []tls.Certificate{pair}
		}
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.TLSClientConfig = config
		return &http.Client{Transport: transport}, nil
	})
}
