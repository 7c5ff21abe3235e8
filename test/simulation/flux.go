package simulation

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/values-watcher/values-watcher/test/standin"
)

// fluxStep bounds the time between two steps of a reconcile that wait for nothing slow.
const fluxStep = 20 * time.Millisecond

var (
	errHelm     = errors.New("the chart's object was refused")
	errOldChart = errors.New("the values are for a later chart")
)

// reconcile is one reconcile by Flux, and the standin.World that it sees.
type reconcile struct {
	*World
	r     *helmRelease
	read  *standin.HelmRelease // the release as it was at the start
	model *standin.Reconcile
	slow  bool // the last step waits for the network or for Helm
	// requeued means that the release has been queued again, and cutShort that the watcher did that, though the status showed this reconcile.
	requeued, cutShort                                           bool
	shown, uninstalled, corrected, startsUnhealthy, neededNoPass bool
	// values are those that it has read, and editWasKnown says that the watcher had had the time by then to act on their last edit.
	values                     standin.Values
	editWasKnown               bool
	majorVersion, minorVersion int
	// wake is set while it waits for a rollout, and ends that wait early.
	wake func()
}

func (w *World) fluxQueue(r *helmRelease) queue {
	return queue{
		world: w, name: "flux " + r.Name, wait: &w.Weather.FluxQueue, minBackOff: standin.MinBackOff, maxBackOff: standin.MaxBackOff,
		work: func(done func(bool)) {
			w.fluxWaiting = append(w.fluxWaiting, func() {
				w.reconcile(r, func(again bool) {
					r.reconcile = nil
					w.fluxBusy--
					done(again)
					w.dispatch()
				})
			})
			w.dispatch()
		},
	}
}

// dispatch gives Flux's free workers the releases that have waited longest.
func (w *World) dispatch() {
	for len(w.fluxWaiting) > 0 && (w.Flux.Workers == 0 || w.fluxBusy < w.Flux.Workers) {
		next := w.fluxWaiting[0]
		w.fluxWaiting = w.fluxWaiting[1:]
		w.fluxBusy++
		next()
	}
}

// enqueue queues a release for Flux, as a watch event does.
func (r *helmRelease) enqueue() {
	if c := r.reconcile; c != nil && !c.requeued {
		if c.requeued = true; c.wake != nil && c.Flux.CancelOnRequest {
			c.After(0, c.wake)
		}
	}
	if r.reconcile != nil || !r.flux.running { // if not, it waits for a worker already
		r.flux.add()
	}
}

func (w *World) reconcile(r *helmRelease, done func(bool)) {
	if w.NoFlux || w.releases[r.Name] != r {
		done(false)
		return
	}
	c := &reconcile{World: w, r: r, read: r.HelmRelease}
	r.reconcile, c.model = c, standin.NewReconcile(c.read, c, w.Flux)
	// Reading the release and saying Reconciling are one step here. In the
	// moment between them, nobody can know that a force is in hand.
	if c.model.Step(context.Background()) {
		c.step(done)
	} else {
		done(false)
	}
}

func (c *reconcile) step(done func(bool)) {
	if c.releases[c.read.Name] != c.r {
		done(false)
		return
	}
	attempted := c.model.Attempted
	c.slow = false
	more := c.model.Step(context.Background())
	if c.model.Attempted && !attempted {
		c.noteAttempt()
	}
	if !more {
		c.noteEnd()
		r, result := c.r, c.model.Result
		if !result.Exact && c.random != nil {
			result.After += c.delay(result.After/10) - result.After/20
		}
		if done(result.BackOff); result.After > 0 {
			r.flux.addAfter(result.After)
		}
		return
	}
	wait := c.delay(fluxStep)
	if c.slow {
		c.delicateMoment()
		wait += c.delay(c.Weather.Helm)
	}
	ran := false
	next := func() {
		if !ran {
			ran, c.wake = true, nil
			c.step(done)
		}
	}
	if c.model.Sleep > 0 {
		c.wake = next
	}
	c.After(wait+c.model.Sleep, next)
}

func (c *reconcile) Requeued() bool { return c.requeued }

func (c *reconcile) Dependency(_ context.Context, key types.NamespacedName) *standin.HelmRelease {
	if dependency := c.releases[key.Name]; dependency != nil {
		return dependency.HelmRelease
	}
	return nil
}

func (c *reconcile) Values(context.Context) (standin.Values, error) {
	c.slow = true
	values, err := c.merge(c.read)
	c.startsUnhealthy, c.neededNoPass = c.r.unhealthy(), !c.needsPass(c.r.HelmRelease)
	c.values, c.editWasKnown = values, c.hadTime(c.r.editedAt)
	if err == nil {
		c.r.attemptedAt, c.r.attemptedShared = c.elapsed, values.Merged["s"]
		c.r.attemptedNeed = max(c.r.attemptedNeed, neededChart(values))
	}
	return withEffects(values), err
}

func (c *reconcile) Download(context.Context) (string, error) {
	if c.chance(c.Weather.DownloadFails) {
		return "", errors.New("connection refused")
	}
	c.majorVersion, c.minorVersion = c.git.appliedChart, c.chart
	return c.chartVersion(), nil
}

func (c *reconcile) WriteConditions(_ context.Context, status standin.Status) error {
	next := *c.r.HelmRelease
	next.Status.Conditions = status.Conditions
	err := c.write(&next)
	c.shown = c.shown || err == nil
	return err
}

func (c *reconcile) WriteRest(_ context.Context, status standin.Status) error {
	next := *c.r.HelmRelease
	next.Status.Progress, next.Status.History = status.Progress, status.History
	return c.write(&next)
}

func (c *reconcile) write(next *standin.HelmRelease) error {
	if c.refuses(c.r.HelmRelease, &next.Status) && !c.IgnoresGate {
		c.tracef("flux: refused: %s", describeStatus{next})
		c.r.refusedUpgrade = c.r.refusedUpgrade || condition(&c.r.Status, "Ready") == "Unknown"
		return errRefused
	}
	c.tracef("flux: %s", describeStatus{next})
	if reason := readyReason(&next.Status); c.timeline != nil && reason != c.r.noted && condition(&next.Status, "Ready") != "Unknown" && reason != "" {
		c.r.noted = reason
		c.timeline.add(c.elapsed, fmt.Sprintf("flux: %s is Ready=%s, %s", next.Name, condition(&next.Status, "Ready"), reason))
	}
	c.noteStatus(c.r, next)
	c.store(c.r, next)
	return nil
}

// merges holds Flux's merges by their input, which schedules draw from a small set. It is emptied now and then, or a long run would fill the memory.
var (
	merges     sync.Map
	mergesMade atomic.Int64
)

const maxMerges = 20_000

type merge struct {
	values standin.Values
	err    error
}

// merge returns the values that Flux would read now.
func (w *World) merge(hr *standin.HelmRelease) (standin.Values, error) {
	var input strings.Builder
	input.WriteString(strconv.FormatBool(w.Flux.Old))
	input.Write(hr.Spec.Values)
	for _, ref := range hr.Spec.ValuesFrom {
		input.WriteString("\x00" + ref.Name + ref.TargetPath + strconv.FormatBool(ref.Optional))
		if cm := w.sources[ref.Name]; cm != nil {
			input.WriteString("=" + cm.content)
		}
	}
	known, ok := merges.Load(input.String())
	if !ok {
		if mergesMade.Add(1)%maxMerges == 0 {
			merges.Clear()
		}
		values, err := hr.MergeValues(context.Background(), sourceReader{world: w}, w.Flux.Old)
		known, _ = merges.LoadOrStore(input.String(), merge{values, err})
	}
	return known.(merge).values, known.(merge).err
}

// sourceReader is a client that can Get a ConfigMap, at once and without fail.
type sourceReader struct {
	client.Client
	world *World
}

func (s sourceReader) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	out, ok := into.(*corev1.ConfigMap)
	if !ok {
		return fmt.Errorf("a world has no %T", into)
	}
	cm := s.world.sources[key.Name]
	if cm == nil {
		return apierrors.NewNotFound(corev1.Resource("configmaps"), key.Name)
	}
	out.UID, out.ResourceVersion, out.Data = types.UID(cm.uid), cm.version, map[string]string{"values.yaml": cm.content}
	if out.Labels = cm.labels; cm.writer != "" {
		out.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: cm.writer}}
	}
	return nil
}
