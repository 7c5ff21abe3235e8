package diagnose

import (
	"cmp"
	"iter"
	"strings"

	"github.com/values-watcher/values-watcher/internal/command/assess"
	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

// LinkName names one link of a value's way from a commit to the pods. Scripts depend on the names.
type LinkName string

// The links.
const (
	Commit       LinkName = "commit"
	Variables    LinkName = "variables"
	Makers       LinkName = "makers"
	Chart        LinkName = "chart"
	Sources      LinkName = "sources"
	Turn         LinkName = "turn"
	Dependencies LinkName = "dependencies"
	Release      LinkName = "release"
	Storage      LinkName = "storage"
	Pods         LinkName = "pods"
)

// check adds findings, and leaves the state of the link to its judge.
type check func(*subject)

// row says how one link is judged.
type row struct {
	name LinkName
	// judge looks for evidence, and adds a finding for what it sees to be wrong. It may ask for the findings of earlier rows.
	judge func(*subject) LinkResult
	// elsewhere means that the link lies in other objects than the release and its sources, and so costs requests
	// for each release. status leaves it out, and wait has no watch on it.
	elsewhere bool
	// checks run for status and explain, and explainOnly cost too much for status.
	checks, explainOnly []check
}

// way is the table that status, explain and wait share. docs/explain.md has the same rows.
var way = []row{
	{name: Commit, judge: judgeCommit, elsewhere: true},
	{name: Variables, judge: judgeVariables, elsewhere: true},
	{name: Makers, judge: judgeMakers, elsewhere: true},
	{name: Chart, judge: judgeChart, elsewhere: true, checks: []check{checkAwaitedChart}},
	{name: Sources, judge: judgeSources, checks: []check{checkOptional, checkTargetPaths}},
	{name: Turn, judge: judgeTurn, checks: []check{checkRollout, checkSoakWait, checkLease, checkSettings}, explainOnly: []check{checkNamesakes, checkHeldEvent}},
	{name: Dependencies, judge: judgeDependencies},
	{name: Release, judge: judgeRelease, checks: []check{checkTwins, checkAnswering, checkSuspended, checkPreserved}},
	{name: Storage, judge: judgeStorage, elsewhere: true, explainOnly: []check{checkRollbackTarget}},
	{name: Pods, judge: judgePods, elsewhere: true},
}

// Links lists them in order.
func Links() (names []LinkName) {
	for _, r := range way {
		names = append(names, r.name)
	}
	return names
}

// Link is one link, as it was seen.
type Link struct {
	Name LinkName `json:"name"`
	LinkResult
	// Remarks are the summaries of its findings.
	Remarks []string `json:"-"`
	// Appliers is set for Commit: the Kustomizations that apply the release, its sources and their makers.
	Appliers []gitops.Ref `json:"-"`
}

// Status reports what the release and its sources show, which is cheap enough for thousands. It names no links.
func Status(a *assess.Assessment, cluster Cluster, options Options) Report {
	s := newSubject(a, cluster, options)
	rows := s.begin()
	for _, r := range rows {
		if !r.elsewhere {
			r.judge(s)
		}
		s.run(r.checks)
	}
	return s.report([]Link{})
}

// Explain reports on every link.
func Explain(a *assess.Assessment, cluster Cluster, options Options) Report {
	s, links := newSubject(a, cluster, options), []Link{}
	rows := s.begin()
	for _, r := range rows {
		links = append(links, r.look(s))
		s.run(r.checks)
		s.run(r.explainOnly)
	}
	return s.report(links)
}

// Follow judges the links in order, and reads nothing for those that are not asked for.
func Follow(a *assess.Assessment, cluster Cluster, options Options) iter.Seq[Link] {
	return func(yield func(Link) bool) {
		s := newSubject(a, cluster, options)
		for _, r := range way {
			link := r.look(s)
			if !yield(link) {
				return
			}
		}
	}
}

// begin checks for a deletion, and returns the rows that are worth a look. There are none for a release that is being deleted, since Flux looks at nothing else then.
func (s *subject) begin() []row {
	checkCRD(s)
	if s.Rel.Deleting {
		checkDeleting(s)
		return nil
	}
	return way
}

func (s *subject) run(checks []check) {
	for _, c := range checks {
		c(s)
	}
}

// look judges the link, and adds what wait needs to know of it.
func (r row) look(s *subject) Link {
	before, noted := len(s.findings), len(s.notChecked)
	link := Link{Name: r.name, LinkResult: r.judge(s)}
	if link.State == Right && len(s.notChecked) > noted { // a judge that has had to skip something has no evidence
		link.LinkResult = LinkResult{Message: strings.Join(s.notChecked[noted:], "; ")}
	}
	link.State, link.Message = cmp.Or(link.State, Unseen), text.Line(link.Message)
	if r.elsewhere {
		link.Poll, link.Grace = true, FailureGrace
	}
	for _, f := range s.findings[before:] {
		link.Remarks = append(link.Remarks, f.Summary)
	}
	if r.name == Commit {
		link.Appliers = appliers(s)
	}
	return link
}
