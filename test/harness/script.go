package harness

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// Script is the main of a program that uses the harness. It cleans up after a
// failure and after Ctrl-C too, and then exits.
func Script(play func(T)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // a closed standard output must not skip the clean-up
	failed := run(ctx, play)
	if failed && ctx.Err() != nil {
		fmt.Fprintln(os.Stderr, context.Cause(ctx))
	}
	stop()
	_ = os.RemoveAll(built.dir)
	if failed {
		os.Exit(1)
	}
}

// Scope runs a part of a script, and cleans up after that part at once.
func Scope(t T, play func(T)) {
	if run(t.Context(), play) {
		t.Fatalf("stopped")
	}
}

func run(ctx context.Context, play func(T)) (failed bool) {
	s := &script{ctx: ctx}
	apart := func(f func()) { // Fatalf ends the goroutine
		var running sync.WaitGroup
		running.Go(f)
		running.Wait()
	}
	apart(func() { play(s) })
	for _, cleanup := range slices.Backward(s.cleanups) {
		apart(cleanup)
	}
	return s.Failed()
}

type script struct {
	ctx      context.Context
	cleanups []func()
	failed   atomic.Bool
}

func (*script) Helper()                    {}
func (s *script) Context() context.Context { return s.ctx }
func (s *script) Cleanup(f func())         { s.cleanups = append(s.cleanups, f) }
func (s *script) Failed() bool             { return s.failed.Load() }

func (s *script) Logf(format string, args ...any) {
	if s.ctx.Err() == nil { // what fails after Ctrl-C is no news
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}

func (s *script) Errorf(format string, args ...any) {
	s.failed.Store(true)
	s.Logf(format, args...)
}

func (s *script) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}
