package cluster

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// auditPolicy has the API server note each write of a HelmRelease's status. A refused one leaves no other trace.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    verbs: [patch, update]
    resources: [{group: helm.toolkit.fluxcd.io, resources: [helmreleases/status]}]
`

// StatusWrite is how the API server has answered one write.
type StatusWrite struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

type audit struct {
	path string

	mu     sync.Mutex
	offset int64
	writes map[types.NamespacedName][]StatusWrite
}

// StatusWrites returns the writes of a release's status so far, oldest first. Flags that set up another audit log leave it empty.
func (c *Cluster) StatusWrites(key types.NamespacedName) ([]StatusWrite, error) {
	a := &c.audit
	a.mu.Lock()
	defer a.mu.Unlock()
	log, err := os.Open(a.path)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if _, err := log.Seek(a.offset, io.SeekStart); err != nil {
		return nil, err
	}
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // the last line may be half written
			return slices.Clone(a.writes[key]), nil
		}
		var event struct {
			Object types.NamespacedName `json:"objectRef"`
			Answer StatusWrite          `json:"responseStatus"`
		}
		if err := errors.Join(err, json.Unmarshal(line, &event)); err != nil {
			return nil, err
		}
		a.offset += int64(len(line))
		a.writes[event.Object] = append(a.writes[event.Object], event.Answer)
	}
}
