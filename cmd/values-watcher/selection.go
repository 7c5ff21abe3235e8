package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// selectionFlags is reportFlags for a command that can cover several releases.
type selectionFlags struct {
	reportFlags
	allNamespaces bool
	selector      string
}

func (f *selectionFlags) addTo(cmd *cobra.Command, timeout time.Duration, formats ...string) {
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "cover the releases of all namespaces")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "cover only the releases with these labels, such as team=shop")
	f.reportFlags.addTo(cmd, timeout, formats...)
}

// checkSelection takes the command's arguments, which are a release's name or nothing.
func (f *selectionFlags) checkSelection(args []string) error {
	_, err := labels.Parse(f.selector)
	switch {
	case f.allNamespaces && f.namespace != "":
		return errors.New("pass either --namespace or --all-namespaces, not both")
	case len(args) > 0 && (f.allNamespaces || f.selector != ""):
		return errors.New("pass either a name, or --all-namespaces and --selector")
	case err != nil:
		return fmt.Errorf("--selector must be a label selector such as team=shop: %w", err)
	}
	return nil
}

// chosen needs the namespace that connecting fills in.
func (f *selectionFlags) chosen(args []string) inspect.Selection {
	chosen := inspect.Selection{Namespace: f.namespace, Labels: f.selector, Name: strings.Join(args, "")}
	if f.allNamespaces {
		chosen.Namespace = ""
	}
	return chosen
}

// where says where the command has looked.
func (f *selectionFlags) where() string {
	where := "in the namespace " + text.Name(f.namespace)
	if f.allNamespaces {
		where = "in any namespace"
	}
	if f.selector != "" {
		where += " with those labels"
	}
	return where
}

func (f *reportFlags) key(name string) release.Key {
	return release.Key{Namespace: f.namespace, Name: name}
}

// releaseName accepts so many arguments, of which the first is the name of a HelmRelease.
func releaseName(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least || len(args) > most:
			return fmt.Errorf("%s takes the name of one HelmRelease, and got %d; values-watcher status lists them", cmd.Name(), len(args))
		case len(args) == 0:
		case strings.Contains(args[0], "/"):
			return fmt.Errorf("%q is not a name: give the HelmRelease's name alone, and its namespace with -n", args[0])
		case len(validation.IsDNS1123Subdomain(args[0])) > 0:
			return fmt.Errorf("%q cannot be the name of a HelmRelease, which has lower-case letters, digits, hyphens and dots", args[0])
		}
		return nil
	}
}
