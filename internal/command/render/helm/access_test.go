package helm

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/command/render"
)

// newTLSServer returns a server whose certificate no system trusts, with the data of a Secret that has it as the CA and as the client's.
func newTLSServer(t *testing.T, clients tls.ClientAuthType) (*server, map[string][]byte) {
	s := newUnstartedServer()
	s.TLS, s.Config.ErrorLog = &tls.Config{ClientAuth: clients}, log.New(io.Discard, "", 0)
	s.StartTLS()
	key, err := x509.MarshalPKCS8PrivateKey(s.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	return s, map[string][]byte{"ca.crt": certificate, "tls.crt": certificate, "tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})}
}

func (c cluster) expectOfNew(after given, w want) {
	c.t.Helper()
	w.check(c.t, c.renderer().Compare(c.t.Context(), render.ReleaseInput{}, after.side("web", "")))
}

func TestAClientCertificateGoesOnlyWhereTheClusterSendsIt(t *testing.T) {
	c := newCluster(t)
	own, secret := newTLSServer(t, tls.RequireAnyClientCert)
	other, _ := newTLSServer(t, tls.RequestClientCert)
	own.publish("app", "1.0.0", app)
	other.publish("app", "1.0.0", app)
	c.secret("tls", secret)
	c.serve(sources+"helmrepositories/charts", toJSON("spec: {url: "+own.URL+", certSecretRef: {name: tls}}"))
	c.expectOfNew(given{}, want{objects: installed})
	c.expectOfNew(fromRepository("{url: "+other.URL+"}"), want{notChecked: "certificate signed by unknown authority"})
	c.expectOfNew(fromRepository("{url: "+other.URL+", certSecretRef: {name: tls}}"), want{objects: installed})
	for _, r := range other.asked("/index.yaml") {
		if len(r.TLS.PeerCertificates) > 0 {
			t.Error("the input's repository got the client certificate")
		}
	}
}

func TestAnInsecureOCIRepositoryIsAskedOverHTTPSFirst(t *testing.T) {
	c := newCluster(t)
	registry, _ := newTLSServer(t, tls.NoClientCert)
	registry.serve("/v2/", nil)
	registry.push("latest", pack("app", "1.0.0", app))
	manifest := "spec: {insecure: true, url: " + strings.Replace(registry.URL, "https", "oci", 1) + "/app}"
	c.expectOfNew(given{spec: byOCIRef, sources: map[string]string{"OCIRepository": manifest}}, want{objects: installed})
}

func TestADockerConfigLogsInOnlyWhereTheClusterUsesIt(t *testing.T) {
	c, registry := newCluster(t), newUnstartedServer()
	registry.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
		return password != "p" && answering(http.StatusUnauthorized)(w, r)
	}
	registry.Start()
	registry.push("1.0.0", pack("app", "1.0.0", app))
	host := registry.Listener.Addr().String()
	repository := func(name string) string {
		return "spec: {insecure: true, secretRef: {name: login}, ref: {tag: 1.0.0}, url: oci://" + host + "/" + name + "}"
	}
	c.serve(sources+"ocirepositories/app", toJSON(repository("app")))
	c.serve(sources+"helmrepositories/charts", toJSON("spec: {type: oci, insecure: true, secretRef: {name: login}, url: oci://"+host+"}"))
	config := func(auths string) {
		c.secret("login", map[string][]byte{".dockerconfigjson": toJSON("auths: {" + auths + "}")})
	}
	const right, wrong, refused = "{username: u, password: p}", "{username: u, password: other}", "the OCIRepository apps/app: "
	for auths, w := range map[string]want{
		fmt.Sprintf("'https://%s/v1/': {auth: %s}", host, base64.StdEncoding.EncodeToString([]byte("u:p"))): {objects: installed},
		fmt.Sprintf("'%[1]s': %[2]s, '%[1]s/app': %[3]s, '%[1]s/zoo': %[2]s", host, wrong, right):           {objects: installed},
		fmt.Sprintf("'%s': %s", strings.Replace(host, "127", "*", 1), right):                                {objects: installed},
		"example.com: " + right: {notChecked: refused},
	} {
		config(auths)
		c.expectOfNew(given{spec: byOCIRef}, w)
	}
	config("'" + host + "': " + right)
	c.expectOfNew(given{spec: version("1.0.0")}, want{objects: installed})
	c.expectOfNew(given{spec: byOCIRef, sources: map[string]string{"OCIRepository": repository("other")}}, want{notChecked: refused})
	for _, r := range registry.asked("/v2/other/manifests/1.0.0") {
		if _, _, sent := r.BasicAuth(); sent {
			t.Error("the input's repository got the password")
		}
	}
}
