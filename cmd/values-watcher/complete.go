package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// completionTimeout is how long a shell may hang on a tab. Completion has nowhere
// to report an error, so it then offers nothing.
const completionTimeout = 5 * time.Second

func (f *reportFlags) completeRelease(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if len(args) == 0 {
		f.timeout = completionTimeout
		_ = f.inspect(cmd.Context(), func(in *inspect.Inspector) (err error) {
			names, err = in.Names(f.namespace)
			return err
		})
	}
	return completions(names, prefix)
}

func (f *reportFlags) completeNamespace(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	client, err := f.connect()
	if err != nil {
		return completions(nil, prefix)
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var names []string
	if list, err := client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).List(ctx, metav1.ListOptions{}); err == nil {
		for i := range list.Items {
			names = append(names, list.Items[i].Name)
		}
	}
	return completions(names, prefix)
}

func completions(names []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, prefix) || text.Name(name) != name
	}), cobra.ShellCompDirectiveNoFileComp
}
