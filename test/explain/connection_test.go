package explain_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

func TestKubectlsFlagsChooseTheUser(t *testing.T) {
	u := newUser(t)
	u.Source("Secret/db", "values.yaml", "a: 1")
	u.Release("web", harness.From("Secret/db"), harness.NoController, "metadata: {labels: {valueswatcher.dev/watch: disabled}}")
	viewer := u.viewer()
	as := "--as=system:serviceaccount:" + u.Namespace + ":viewer"

	impersonated, _ := u.run(0, "explain", "web", "-n", u.Namespace, as)
	byToken, _ := u.run(0, "explain", "web", "-n", u.Namespace, "--token="+viewer.config.BearerToken)

	if !strings.Contains(impersonated, "you may not read it") || !strings.Contains(impersonated, "--overwrite "+as) {
		t.Errorf("with --as:\n%s", impersonated)
	}
	if !strings.Contains(byToken, "you may not read it") || strings.Contains(byToken, viewer.config.BearerToken) {
		t.Errorf("with --token:\n%s", byToken)
	}
}

func TestKubeconfigWithAnOIDCProviderWorks(t *testing.T) {
	u := newUser(t)
	u.Release("web", harness.NoController)
	idToken := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 99999999999}`)) + ".c2ln"
	through := u.Proxy(u.config)
	through.SetFault(func(_ proxy.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") == "Bearer "+idToken { // the proxy plays an API server that trusts the issuer
			r.Header.Set("Authorization", "Bearer "+u.config.BearerToken)
		}
		next.ServeHTTP(w, r)
	})
	path := u.Kubeconfig(through.Config)
	kubeconfig := clientcmd.GetConfigFromFileOrDie(path)
	kubeconfig.AuthInfos["loopback"] = &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{
		Name: "oidc", Config: map[string]string{"idp-issuer-url": through.Config.Host, "client-id": "kubectl", "id-token": idToken},
	}}
	u.Must(clientcmd.WriteToFile(*kubeconfig, path))

	if stdout, _ := u.run(0, "status", "-n", u.Namespace, fmt.Sprint("--kubeconfig=", path)); !strings.Contains(stdout, "web") {
		t.Errorf("got:\n%s", stdout)
	}
}
