package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/values-watcher/values-watcher/test/harness"
)

// auditPolicy records each request as it ends, except the API server's own.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  - {level: None, users: ["system:apiserver"]}
  - {level: None, verbs: [watch]}
  - {level: Metadata}
`

// request is a line of the API server's audit log. Counts and times come from
// there, so they are taken alike for every contender, on one clock.
type request struct {
	Verb           string
	UserAgent      string
	ObjectRef      struct{ Resource, Name string }
	ResponseStatus struct{ Code int }
	StageTimestamp time.Time
}

// fromBench tells the benchmark's own requests from the contenders'.
func (r request) fromBench() bool     { return r.UserAgent == rest.DefaultKubernetesUserAgent() }
func (r request) fromContender() bool { return !r.fromBench() }
func (r request) fromOurs() bool      { return strings.HasPrefix(r.UserAgent, "values-watcher/") }

func (r request) writes() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete"}, r.Verb)
}

// wrote matches a write that was stored; "" is any name.
func wrote(resource, name string) func(request) bool {
	return func(r request) bool {
		return r.writes() && r.ResponseStatus.Code < 300 && r.ObjectRef.Resource == resource && (name == "" || r.ObjectRef.Name == name)
	}
}

// audit follows the log.
type audit struct {
	w       *harness.World
	file    *os.File
	lines   *bufio.Reader
	partial []byte
	// since holds the requests since the last mark.
	since []request
}

// mark forgets the requests so far.
func (a *audit) mark() {
	_, err := a.file.Seek(0, io.SeekEnd)
	a.w.Must(err)
	a.lines, a.partial, a.since = bufio.NewReader(a.file), nil, nil
}

// matching returns the requests since the mark that fit.
func (a *audit) matching(fits func(request) bool) (found []request) {
	for {
		line, err := a.lines.ReadBytes('\n')
		if a.partial = append(a.partial, line...); err != nil {
			break
		}
		var r request
		if json.Unmarshal(a.partial, &r) == nil { // a mark may fall inside a line
			a.since = append(a.since, r)
		}
		a.partial = nil
	}
	for _, r := range a.since {
		if fits(r) {
			found = append(found, r)
		}
	}
	return found
}

// await returns when the nth request that fits was answered.
func (a *audit) await(n int, fits func(request) bool) time.Time {
	var found []request
	a.w.Await(func() error {
		found = a.matching(fits)
		return harness.Unless(len(found) >= n, "%d of %d requests are in the audit log", len(found), n)
	})
	return found[n-1].StageTimestamp
}

// awaitQuiet waits until the API server has answered nothing for a while.
func (a *audit) awaitQuiet(quiet time.Duration) {
	a.w.Await(func() error {
		info, err := a.file.Stat()
		a.w.Must(err)
		return harness.Unless(time.Since(info.ModTime()) > quiet, "the API server is still busy")
	})
}

func milliseconds(from, to time.Time) float64 { return to.Sub(from).Seconds() * 1000 }
