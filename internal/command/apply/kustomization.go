package apply

import (
	"cmp"
	"path"
	"strings"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
)

// keepUnset takes from the cluster's version of a Kustomization each setting that its manifest lacks.
func keepUnset(k, live *gitops.Object) {
	k.Spec.Decryption = cmp.Or(k.Spec.Decryption, live.Spec.Decryption)
	k.Spec.TargetNamespace = cmp.Or(k.Spec.TargetNamespace, live.Spec.TargetNamespace)
	if live.Spec.PostBuild == nil {
		return
	}
	postBuild := *cmp.Or(k.Spec.PostBuild, live.Spec.PostBuild)
	if postBuild.SubstituteFrom == nil {
		postBuild.SubstituteFrom = live.Spec.PostBuild.SubstituteFrom
	}
	if postBuild.Substitute == nil {
		postBuild.Substitute = live.Spec.PostBuild.Substitute
	}
	k.Spec.PostBuild = &postBuild
}

// covers reports whether a folder of the input is the one that a Kustomization applies, or lies below it.
// The top of the repository is not known, so a Kustomization of that covers none.
func covers(k *gitops.Object, folder string) bool {
	own := path.Clean("/" + k.Spec.Path)
	return own != "/" && strings.Contains(folder+"/", own+"/")
}
