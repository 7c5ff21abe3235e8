// Package cluster runs a real etcd and kube-apiserver on loopback. There is no
// kubelet and no controller-manager: pods never run, and namespaces never go.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cluster is a running control plane. Its clients are an administrator's.
type Cluster struct {
	// Dir holds the data and the logs, and goes with the cluster.
	Dir        string
	Config     *rest.Config
	Kubeconfig string
	Client     client.WithWatch
	Clientset  *kubernetes.Clientset

	etcd, apiserver *Process
	apiserverPath   string
	apiserverArgs   []string
	audit           audit
}

// Start starts a cluster, with further flags for kube-apiserver. The caller must Stop it.
func Start(ctx context.Context, apiserverFlags ...string) (_ *Cluster, err error) {
	c := &Cluster{}
	if c.Dir, err = os.MkdirTemp("", "values-watcher-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()
	etcd, err := Tool("etcd")
	if err != nil {
		return nil, err
	}
	if c.apiserverPath, err = Tool("kube-apiserver"); err != nil {
		return nil, err
	}
	etcdURL, peerURL := "http://"+FreeAddress(), "http://"+FreeAddress()
	c.etcd, err = StartProcess(c.Dir, nil, etcd, "--data-dir="+filepath.Join(c.Dir, "etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	if err != nil {
		return nil, err
	}
	if err := c.configure(etcdURL, apiserverFlags); err != nil {
		return nil, err
	}
	return c, c.StartAPIServer(ctx)
}

func (c *Cluster) configure(etcdURL string, apiserverFlags []string) error {
	addr, token := FreeAddress(), rand.Text()
	host, port, _ := net.SplitHostPort(addr)
	certificate, key, certErr := cert.GenerateSelfSignedCertKey(host, nil, nil)
	signingKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	err := errors.Join(certErr, keyErr)
	file := func(name string, content []byte) string {
		path := filepath.Join(c.Dir, name)
		err = errors.Join(err, os.WriteFile(path, content, 0o600))
		return path
	}
	signingKeyFile := file("accounts.key", signingKey)
	c.audit.path, c.audit.writes = file("audit.log", nil), map[types.NamespacedName][]StatusWrite{}
	c.apiserverArgs = append([]string{
		"--etcd-servers=" + etcdURL, "--bind-address=" + host, "--secure-port=" + port,
		"--advertise-address=" + host, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file=" + file("tls.crt", certificate), "--tls-private-key-file=" + file("tls.key", key),
		"--token-auth-file=" + file("tokens.csv", fmt.Appendf(nil, "%s,admin,admin,system:masters\n", token)),
		"--audit-policy-file=" + file("audit.yaml", []byte(auditPolicy)), "--audit-log-path=" + c.audit.path,
		"--authorization-mode=RBAC", "--service-account-issuer=https://" + addr,
		"--service-account-key-file=" + signingKeyFile, "--service-account-signing-key-file=" + signingKeyFile,
	}, apiserverFlags...)
	if err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host: "https://" + addr, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	if c.Kubeconfig, err = c.WriteKubeconfig(c.Config); err != nil {
		return err
	}
	if c.Clientset, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Client, err = client.NewWithWatch(c.Config, client.Options{})
	return err
}

// StartAPIServer starts kube-apiserver, or starts it again after KillAPIServer.
func (c *Cluster) StartAPIServer(ctx context.Context) (err error) {
	var env []string
	if testing.Testing() { // a test's cluster is small, so memory is cheaper than CPU
		env = []string{"GOGC=300"}
	}
	if c.apiserver, err = StartProcess(c.Dir, env, c.apiserverPath, c.apiserverArgs...); err != nil {
		return err
	}
	return c.apiserver.Await(ctx, func() error { return c.Clientset.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() })
}

// KillAPIServer kills kube-apiserver. etcd keeps the data.
func (c *Cluster) KillAPIServer() { c.apiserver.Kill() }

// Stop ends the cluster and removes its files.
func (c *Cluster) Stop() {
	for _, p := range []*Process{c.apiserver, c.etcd} {
		if p != nil {
			p.Kill()
		}
	}
	_ = os.RemoveAll(c.Dir)
}

// WriteKubeconfig writes a config's host, authority and token to a new file.
func (c *Cluster) WriteKubeconfig(config *rest.Config) (string, error) {
	const name = "loopback"
	path := filepath.Join(c.Dir, "kubeconfig-"+rand.Text()[:8])
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
