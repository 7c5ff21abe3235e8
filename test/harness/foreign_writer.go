package harness

import "k8s.io/apimachinery/pkg/types"

// PatchAs is Patch by a field manager, such as kustomize-controller.
func (f Foreign) PatchAs(manager, patch string) {
	f.w.T.Helper()
	f.do(f.w.api().Patch(types.MergePatchType).Param("fieldManager", manager).Body(f.w.toJSON(patch)))
}
