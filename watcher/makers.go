package watcher

import (
	"bytes"
	"sync"

	"github.com/values-watcher/values-watcher/internal/decide/engine"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
)

// appliedByFlux selects the objects that a Kustomization has applied. No commit edits the others.
const appliedByFlux = "kustomize.toolkit.fluxcd.io/name"

// makerSign tells the feeds of one kind of maker when a Kustomization has first applied one. Its CRD
// may have come after the watcher, and the feeds would otherwise not ask again for minutes.
type makerSign struct {
	// inInventory is how the ID of such an object ends in a Kustomization's inventory.
	inInventory []byte
	feeds       []*feed
	once        sync.Once
}

// addMakerFeeds watches the makers of Secrets. They are in the namespaces of the releases.
func (g *gitFeeds) addMakerFeeds(w *Watcher, e *engine.Engine) {
	for _, kind := range gitops.MakerKinds() {
		resources := gitops.MakerResources(kind)
		sign := &makerSign{inInventory: []byte("_" + resources[0].Group + "_" + kind + `"`)}
		for _, namespace := range w.options.Namespaces {
			f := newGitFeed(g, w, gitStore{e, kind, namespace}, resources, appliedByFlux, func(m *gitops.Maker) *gitItem {
				return &gitItem{Key: m.Key(), ResourceVersion: m.Metadata.ResourceVersion, Value: m.Entry(kind)}
			})
			f.retry = make(chan struct{}, 1)
			sign.feeds = append(sign.feeds, f)
		}
		g.makers, g.sources = append(g.makers, sign), append(g.sources, sign.feeds...)
	}
}

func (g *gitFeeds) noticeMakers(kustomization *gitops.Resource) {
	for _, sign := range g.makers {
		if bytes.Contains(kustomization.Status.Inventory, sign.inInventory) {
			sign.once.Do(sign.retryFeeds)
		}
	}
}

func (s *makerSign) retryFeeds() {
	for _, f := range s.feeds {
		f.retry <- struct{}{}
	}
}
