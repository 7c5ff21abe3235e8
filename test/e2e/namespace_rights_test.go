package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/test/harness"
	"github.com/values-watcher/values-watcher/test/proxy"
)

const namespacesUnread = "cannot read Namespaces"

var forbidNamespaces = proxy.On("", "namespaces", proxy.Refuse(http.StatusForbidden))

// awaitNamespacesUnread waits until the watcher says so in its log and at /readyz, and has asked again. Meanwhile web must stay at its first revision.
func awaitNamespacesUnread(t *testing.T, w *harness.World, x *harness.Watcher) {
	t.Helper()
	lists := len(x.Proxy.Requests("list", "namespaces"))
	w.Await(func() error {
		w.Must(unless(w.HelmRevision("web") == 1, "the change has gone through the freeze"))
		err := x.Ready()
		askedAgain := len(x.Proxy.Requests("list", "namespaces")) > lists+2
		return unless(askedAgain && strings.Contains(fmt.Sprint(err), namespacesUnread), "asked again: %t; readyz: %v", askedAgain, err)
	})
	contains(t, x.Log(), namespacesUnread)
}

// holdsAndGoesOn gives the right back, and sees the freeze hold the change until its end.
func holdsAndGoesOn(t *testing.T, w *harness.World, x *harness.Watcher) {
	t.Helper()
	x.Proxy.SetFault(nil)
	x.AwaitReady()
	heldBy(w, "web", "freeze")
	equal(t, "revision", w.HelmRevision("web"), 1)
	w.PatchNamespace(thawed)
	w.AwaitDeployed("web", "a: 2")
}

func TestStartWithoutTheRightToNamespacesLetsNothingThroughTheirFreeze(t *testing.T) {
	for name, c := range map[string]struct{ gate, namespaced, ranBefore bool }{
		"it watches all namespaces":           {},
		"the gate's initial scope has them":   {gate: true, namespaced: true},
		"an earlier start has had that right": {gate: true, namespaced: true, ranBefore: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := healthy(t)
			w.PatchNamespace(frozen)
			var flags []string
			if c.namespaced {
				flags = append(flags, "--watch-namespaces="+w.Namespace)
			}
			if c.gate {
				w.InstallGate()
			}
			if c.ranBefore {
				emptyInitialScope(w)
				w.WatchGated(flags...).Stop()
			}
			w.Values("values", "a: 2")
			through := w.Proxy(w.Shipped())
			through.SetFault(forbidNamespaces)

			x := w.Start(through, flags...)

			awaitNamespacesUnread(t, w, x)
			if c.gate {
				equal(t, "the gate goes by the Namespaces' settings", release.ScopeOf(w.GateAccount().Annotations).NamespaceSettings, true)
			}
			holdsAndGoesOn(t, w, x)
		})
	}
}

func TestFreezeThatIsSetWhileNamespacesCannotBeReadHolds(t *testing.T) {
	for name, code := range map[string]int{"forbidden": http.StatusForbidden, "failing": http.StatusInternalServerError} {
		t.Run(name, func(t *testing.T) {
			w := healthy(t, inShop)
			x := w.WatchGated()
			x.Proxy.SetFault(proxy.On("", "namespaces", proxy.Refuse(code)))
			x.Proxy.Cut()
			w.Await(func() error {
				return unless(len(x.Proxy.Requests("list", "namespaces")) > 1, "the watch is still open")
			})

			w.PatchNamespace(frozen)
			w.Values("values", "a: 2")

			w.Await(func() error {
				w.Must(unless(w.HelmRevision("web") == 1, "the change has gone through the freeze"))
				return unless(strings.Contains(x.Log(), "cannot patch a release"), "the watcher has yet to act on the edit")
			})
			awaitNamespacesUnread(t, w, x)
			holdsAndGoesOn(t, w, x)
		})
	}
}

func TestNamespacedInstallWithAGateNeedsNoRightToNamespaces(t *testing.T) {
	w := healthy(t, inShop)
	w.InstallGate()
	emptyInitialScope(w)
	through := w.Proxy(w.Shipped())
	through.SetFault(forbidNamespaces)

	x := w.Start(through, "--watch-namespaces="+w.Namespace).AwaitReady()

	w.Values("values", "a: 2")
	w.AwaitDeployed("web", "a: 2")
	equal(t, "lists of Namespaces", len(through.Requests("list", "namespaces")), 1)
	equal(t, "complains", strings.Contains(x.Log(), namespacesUnread), false)
}

func TestNamespacedInstallGivesUpTheRightOnlyOnceItsGateSaysSo(t *testing.T) {
	w := healthy(t)
	w.InstallGate()
	emptyInitialScope(w)
	flag := "--watch-namespaces=" + w.Namespace
	w.WatchGated(flag).Stop()
	through := w.Proxy(w.Shipped())
	through.SetFault(func(request proxy.Request, rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if request.Is("", "serviceaccounts") {
			request.Resource = "namespaces" // so that the account is forbidden too
		}
		forbidNamespaces(request, rw, r, next)
	})
	x := w.Start(through, flag)
	x.AwaitLog(namespacesUnread)

	account := w.GateAccount()
	delete(account.Annotations, release.ScopeAnnotation)
	w.Must(w.Cluster.Client.Update(t.Context(), account))

	awaitNamespacesUnread(t, w, x)
	through.SetFault(forbidNamespaces)
	x.AwaitReady()
}

// emptyInitialScope makes the gate's account that of the namespaced component.
func emptyInitialScope(w *harness.World) {
	w.T.Helper()
	account := w.GateAccount()
	account.Annotations[release.InitialScopeAnnotation] = ""
	w.Must(w.Cluster.Client.Update(w.T.Context(), account))
}
