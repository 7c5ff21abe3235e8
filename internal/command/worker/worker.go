// Package worker runs untrusted work in further processes of this program. A Go template, or a build by
// kustomize, can be neither interrupted nor kept from allocating, so only a process gives it a limit.
package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"time"
)

const (
	// jobVariable marks a process as a worker, and holds the type of its jobs.
	jobVariable = "VALUES_WATCHER_WORKER_JOB"
	// memoryVariable holds its limit in bytes.
	memoryVariable = "VALUES_WATCHER_WORKER_MEMORY"
	// exitMemory is the exit code of a worker that has passed that limit.
	exitMemory = 3
)

// ErrLimit means that a job was ended for what it cost.
var ErrLimit = errors.New("it is past a limit")

// Limits are what one job may cost.
type Limits struct {
	Time   time.Duration
	Memory int64
}

// Pool hands jobs of the type J to workers, which answer with an A. It is safe for concurrent use.
type Pool[J, A any] struct {
	limits Limits
	// turns has an entry for each job under way.
	turns chan struct{}

	mu sync.Mutex
	// idle ends with the worker that was used last. That is taken first, as it may have loaded what the next job needs.
	idle []*process
}

type process struct {
	cmd     *exec.Cmd
	jobs    *gob.Encoder
	answers *gob.Decoder
}

// NewPool returns a pool of at most size workers. It starts each when it is needed.
func NewPool[J, A any](size int, limits Limits) *Pool[J, A] {
	return &Pool[J, A]{limits: limits, turns: make(chan struct{}, size)}
}

// Do waits for a free worker, and returns its answer to a job.
func (p *Pool[J, A]) Do(ctx context.Context, job *J) (answer A, err error) {
	select {
	case p.turns <- struct{}{}:
	case <-ctx.Done():
		return answer, ctx.Err()
	}
	defer func() { <-p.turns }()
	w, err := p.take()
	if err != nil {
		return answer, fmt.Errorf("cannot start a process for it: %w", err)
	}
	limited, cancel := context.WithTimeout(ctx, p.limits.Time)
	defer cancel()
	running := w.cmd.Process
	cancelKill := context.AfterFunc(limited, func() { _ = running.Kill() })
	err = w.jobs.Encode(job)
	if err == nil {
		err = w.answers.Decode(&answer)
	}
	isAlive := cancelKill()
	if isAlive && err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, w)
		return answer, nil
	}
	code := w.stop()
	switch {
	case ctx.Err() != nil:
		return answer, ctx.Err()
	case limited.Err() != nil:
		return answer, fmt.Errorf("%w: it takes longer than %s", ErrLimit, p.limits.Time)
	case code == exitMemory:
		return answer, fmt.Errorf("%w: it takes more than %d MiB of memory", ErrLimit, p.limits.Memory>>20)
	}
	return answer, fmt.Errorf("its process has crashed, as after an endless recursion (%w)", err)
}

// Close waits for the jobs under way, and ends the workers. The pool takes no job afterwards.
func (p *Pool[J, A]) Close() {
	for range cap(p.turns) {
		p.turns <- struct{}{}
	}
	for _, w := range p.idle {
		w.stop()
	}
}

// take returns an idle worker, or else a new one.
func (p *Pool[J, A]) take() (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return p.start()
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return last, nil
}

// start gives the worker no environment, and drops its standard error, where Helm logs values.
func (p *Pool[J, A]) start() (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self) //nolint:gosec // this very program
	cmd.Env = []string{jobVariable + "=" + reflect.TypeFor[J]().String(), memoryVariable + "=" + strconv.FormatInt(p.limits.Memory, 10)}
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &process{cmd, gob.NewEncoder(in), gob.NewDecoder(out)}, nil
}

func (w *process) stop() (exitCode int) {
	_ = w.cmd.Process.Kill() // it may have ended already
	_ = w.cmd.Wait()
	return w.cmd.ProcessState.ExitCode()
}

// Serve answers jobs and never returns, if a Pool for such jobs has started this process. Otherwise it returns at once.
// The worker's GOGC is gcPercent.
func Serve[J, A any](do func(*J) A, gcPercent int) {
	memory, err := strconv.ParseInt(os.Getenv(memoryVariable), 10, 64)
	if err != nil || os.Getenv(jobVariable) != reflect.TypeFor[J]().String() {
		return
	}
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(memory / 2)
	go exitPast(memory)
	if err := answerEach(os.Stdin, os.Stdout, do); !errors.Is(err, io.EOF) {
		os.Exit(1)
	}
	os.Exit(0)
}

func answerEach[J, A any](in io.Reader, out io.Writer, do func(*J) A) error {
	jobs, answers := gob.NewDecoder(in), gob.NewEncoder(out)
	for {
		job := new(J)
		if err := jobs.Decode(job); err != nil {
			return err
		}
		if err := answers.Encode(do(job)); err != nil {
			return err
		}
	}
}

// exitPast ends the process once it holds too much memory, or the one that keeps its time has gone.
func exitPast(memory int64) {
	parent := os.Getppid()
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		metrics.Read(samples)
		held := samples[0].Value.Uint64() - samples[1].Value.Uint64()
		if held > uint64(memory) { //nolint:gosec // the limit is positive
			os.Exit(exitMemory)
		} else if os.Getppid() != parent {
			os.Exit(1)
		}
	}
}
