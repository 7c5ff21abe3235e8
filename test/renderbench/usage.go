package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

const (
	memoryInterval = 2 * time.Millisecond
	// forkedWithoutExec is Linux's PF_FORKNOEXEC.
	forkedWithoutExec = 0x40
)

type times struct{ cpu, wall time.Duration }

// timeOf runs commands one after another. Linux counts a child's CPU with that of the parent that has waited for it.
func (s *stage) timeOf(commands ...command) (sum times) {
	for _, c := range commands {
		began := time.Now()
		p := s.start(c)
		err := p.Wait()
		sum.wall += time.Since(began)
		s.mustHaveWorked(p, err)
		sum.cpu += p.ProcessState.UserTime() + p.ProcessState.SystemTime()
	}
	return sum
}

// peakMiB runs commands one after another, and returns the most memory that one held together with its descendants.
func (s *stage) peakMiB(commands ...command) float64 {
	var peak uint64
	for _, c := range commands {
		peak = max(peak, s.peakBytes(c))
	}
	if peak == 0 {
		s.Fatalf("cannot read the memory of %s from /proc", commands[0].args[0])
	}
	return float64(peak) / (1 << 20)
}

func (s *stage) peakBytes(c command) (peak uint64) {
	_, err := os.Stat("/proc/thread-self/children") // a kernel without it would hide the workers
	s.must(err)
	p := s.start(c)
	ended := make(chan error, 1)
	go func() { ended <- p.Wait() }()
	for {
		select {
		case err := <-ended:
			s.mustHaveWorked(p, err)
			return peak
		case <-time.After(memoryInterval):
			peak = max(peak, treeBytes(p.Process.Pid))
		}
	}
}

// treeBytes sums the PSS of a process and its descendants, so a page that they share counts once. One that has ended counts as 0.
func treeBytes(pid int) uint64 {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	// Until its exec, a child of a Go program shows all of its parent's memory as its own.
	stat, err := proc.Stat()
	if err != nil || stat.Flags&forkedWithoutExec != 0 {
		return 0
	}
	memory, _ := proc.ProcSMapsRollup()
	sum := memory.Pss
	for _, child := range children(pid) {
		sum += treeBytes(child)
	}
	return sum
}

func children(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		content, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(content)) {
			child, _ := strconv.Atoi(field)
			pids = append(pids, child)
		}
	}
	return pids
}
