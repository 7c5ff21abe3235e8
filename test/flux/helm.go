package flux

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/values-watcher/values-watcher/test/cluster"
)

// These go to Helm's storage, past the HelmRelease. They take the Helm release to have its name.

// Revision returns the number of a release's newest revision, or 0 if it is not installed.
func (f *Flux) Revision(ctx context.Context, key types.NamespacedName) (newest int, err error) {
	if f.standIn != nil {
		return f.standIn.Revision(key), nil
	}
	records, err := f.cluster.Clientset.CoreV1().Secrets(key.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "owner=helm,name=" + key.Name})
	if err != nil {
		return 0, err
	}
	for _, record := range records.Items {
		number, err := strconv.Atoi(record.Labels["version"])
		if err != nil {
			return 0, err
		}
		newest = max(newest, number)
	}
	return newest, nil
}

// RollBack runs helm rollback.
func (f *Flux) RollBack(ctx context.Context, key types.NamespacedName, revision int) error {
	if f.standIn != nil {
		f.standIn.RollBack(ctx, key, revision)
		return nil
	}
	helm, err := cluster.Tool("helm")
	if err != nil {
		return err
	}
	rollBack := exec.CommandContext(ctx, helm, "rollback", key.Name, strconv.Itoa(revision), "--namespace="+key.Namespace, "--server-side=false")
	rollBack.Env = append(os.Environ(), "KUBECONFIG="+f.cluster.Kubeconfig)
	if output, err := rollBack.CombinedOutput(); err != nil {
		return fmt.Errorf("helm rollback: %w\n%s", err, output)
	}
	return nil
}
