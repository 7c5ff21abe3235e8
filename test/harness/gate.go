package harness

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/test/cluster"
)

const (
	// shippedGate is the name of each object of the gate in deploy/base.
	shippedGate = "values-watcher-gate"

	scopeAnnotation        = "valueswatcher.dev/scope"
	initialScopeAnnotation = "valueswatcher.dev/initial-scope"
)

// InstallGate installs the gate of deploy/base, and waits until it is in force. The World's watchers then start with --gate.
// Worlds share the policy. Each has its own binding and account, which cover only the releases of the World and its Neighbours.
func (w *World) InstallGate() {
	w.T.Helper()
	w.gate = shippedGate + "-" + w.Namespace
	for _, file := range []string{"gate-account.yaml", "gate.yaml"} {
		w.Apply(w.ownCopy(file))
	}
	w.T.Cleanup(func() { // every binding adds to the cost of every write of a status
		_ = w.Cluster.Clientset.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Delete(context.Background(), w.gate, metav1.DeleteOptions{})
	})
	w.AwaitGate()
}

// RemoveGate opens the World's gates, as an uninstall does.
func (w *World) RemoveGate() {
	w.T.Helper()
	w.Must(w.Cluster.Client.Delete(w.T.Context(), w.GateAccount()))
	w.gate = ""
}

// ownCopy returns a file of deploy/base with the World's name for all but the policy.
func (w *World) ownCopy(file string) string {
	w.T.Helper()
	content, err := readBase(file)
	w.Must(err)
	rename := strings.NewReplacer("policyName: "+shippedGate, "policyName: "+shippedGate, shippedGate, w.gate,
		initialScopeAnnotation+": ", fmt.Sprintf("%s: label %s in (%s); ", initialScopeAnnotation, worldLabel, w.label))
	documents := strings.Split(string(content), "\n---\n")
	for i, document := range documents {
		if !strings.Contains(document, "\nkind: ValidatingAdmissionPolicy\n") {
			documents[i] = rename.Replace(document)
		}
	}
	return strings.Join(documents, "\n---\n")
}

// WatchGated is InstallGate and Watch. It also waits until the gate has the watcher's scope.
func (w *World) WatchGated(flags ...string) *Watcher {
	w.T.Helper()
	if w.gate == "" {
		w.InstallGate()
	}
	x := w.Watch(flags...)
	w.Await(func() error {
		_, written := w.GateAccount().Annotations[scopeAnnotation]
		return Unless(written, "the watcher has not written its scope")
	})
	w.AwaitGate()
	return x
}

// GateAccount reads the ServiceAccount that is the parameter of the World's gate.
func (w *World) GateAccount() *corev1.ServiceAccount {
	w.T.Helper()
	account := &corev1.ServiceAccount{}
	w.Must(w.Cluster.Client.Get(w.T.Context(), client.ObjectKey{Namespace: fluxNamespace, Name: w.gate}, account))
	return account
}

// AwaitGate waits until the API server goes by the account's present scope. It asks as the watcher does, with a dry run.
func (w *World) AwaitGate() {
	w.T.Helper()
	w.Await(func() error {
		account := w.GateAccount()
		scope, written := account.Annotations[scopeAnnotation]
		if !written {
			scope = account.Annotations[initialScopeAnnotation]
		}
		err := w.Cluster.Client.Patch(w.T.Context(), account, client.RawPatch(types.MergePatchType, w.toJSON(Setting("probe", scope))), client.DryRunAll)
		return Unless(strings.Contains(fmt.Sprint(err), "the gate is in force"), "the gate is not in force: %v", err)
	})
}

// Refusals returns what the API server has said each time that it refused a write of a release's status.
func (w *World) Refusals(name string) (messages []string) {
	w.T.Helper()
	writes, err := w.Cluster.StatusWrites(w.Key(name))
	w.Must(err)
	for _, write := range slices.DeleteFunc(writes, func(write cluster.StatusWrite) bool { return write.Code != http.StatusForbidden }) {
		messages = append(messages, write.Message)
	}
	return messages
}
