package main

import (
	"time"

	"github.com/prometheus/procfs"

	"github.com/values-watcher/values-watcher/test/cluster"
	"github.com/values-watcher/values-watcher/test/harness"
)

func (s *stage) proc(p *cluster.Process) procfs.Proc {
	proc, err := procfs.NewProc(p.PID())
	s.Must(err)
	return proc
}

// peakMiB returns the most resident memory that a process has had since it started.
func (s *stage) peakMiB(p *cluster.Process) float64 {
	status, err := s.proc(p).NewStatus()
	s.Must(err)
	return float64(status.VmHWM) / (1 << 20)
}

// cpuSeconds returns the CPU time that a process has used since it started.
func (s *stage) cpuSeconds(p *cluster.Process) float64 {
	stat, err := s.proc(p).Stat()
	s.Must(err)
	return stat.CPUTime()
}

// cpuDuring returns the CPU seconds that a process uses while work runs.
func (s *stage) cpuDuring(p *cluster.Process, work func()) float64 {
	before := s.cpuSeconds(p)
	work()
	return s.cpuSeconds(p) - before
}

// cpuPercent returns the share of one core that a process uses over a period.
func (s *stage) cpuPercent(p *cluster.Process, period time.Duration) float64 {
	return 100 * s.cpuDuring(p, func() { s.pause(period) }) / period.Seconds()
}

// awaitIdle serves for a program that does not say when it has finished starting.
func (s *stage) awaitIdle(p *cluster.Process) {
	s.Await(func() error { return harness.Unless(s.cpuPercent(p, 3*time.Second) < 1, "the process is still busy") })
}

// pause is for a period that is a part of the workload.
func (s *stage) pause(period time.Duration) {
	select {
	case <-time.After(period):
	case <-s.T.Context().Done():
		s.T.Fatalf("interrupted")
	}
}
