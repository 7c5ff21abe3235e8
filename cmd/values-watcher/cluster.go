package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl has, such as oidc
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// credentialFlags are never repeated in a suggested command.
var credentialFlags = []string{clientcmd.FlagBearerToken, clientcmd.FlagUsername, clientcmd.FlagPassword, clientcmd.FlagProxyURL}

// clusterFlags finds the cluster as kubectl does, with kubectl's flags, and failing that, from inside a pod.
type clusterFlags struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
	flags      pflag.FlagSet
}

func (f *clusterFlags) addTo(flags *pflag.FlagSet) {
	f.flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, then ~/.kube/config, then the pod's service account)")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ContextOverrideFlags.Namespace = clientcmd.FlagInfo{} // each command has its own
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&f.overrides, &f.flags, names)
	flags.AddFlagSet(&f.flags)
}

// given returns the flags that another command needs to reach the same cluster as the same user.
func (f *clusterFlags) given() (words []string) {
	f.flags.SortFlags = false
	f.flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || slices.Contains(credentialFlags, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			words = append(words, "--"+flag.Name+"="+value)
		}
	})
	return words
}

// load returns how to reach the cluster, and the namespace of the context or the pod.
func (f *clusterFlags) load() (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.WarnIfAllMissing = f.kubeconfig, false
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &f.overrides)
	config, err = loader.ClientConfig()
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, "", errors.New("no cluster is configured; pass --kubeconfig, set KUBECONFIG, or run in a pod")
	case err != nil:
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %w; check --kubeconfig and --context", err)
	}
	if as := f.overrides.AuthInfo; as.Impersonate != "" { // in a pod, the loader would ignore these
		config.Impersonate = rest.ImpersonationConfig{UserName: as.Impersonate, UID: as.ImpersonateUID, Groups: as.ImpersonateGroups}
	}
	config.UserAgent = "values-watcher/" + buildVersion()
	return config, namespace, nil
}
