package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/values-watcher/values-watcher/internal/command/diagnose"
	"github.com/values-watcher/values-watcher/internal/command/inspect"
	"github.com/values-watcher/values-watcher/internal/flux/text"
)

func newExplainCommand(cluster *clusterFlags) *cobra.Command {
	f := &reportFlags{cluster: cluster}
	cmd := &cobra.Command{
		Use:   "explain NAME [-n NAMESPACE]",
		Short: "Say why a HelmRelease is stuck, and which command would help",
		Long: "Show a HelmRelease's sources, what is wrong with it, what the watcher does about\n" +
			"that, and which command would help. It only reads, needs no running watcher, and\n" +
			"prints nothing of a Secret's content unless you ask.\n\n" + exitCodesHelp,
		Example: `  # Why is this release not Ready?
  values-watcher explain web -n apps

  # The codes of its findings
  values-watcher explain web -n apps -o json | jq -r '.findings[].code'`,
		Args:              releaseName(1, 1),
		ValidArgsFunction: f.completeRelease,
		RunE:              func(cmd *cobra.Command, args []string) error { return explain(cmd, f, args[0]) },
	}
	f.addTo(cmd, defaultTimeout)
	f.addDiagnosisFlags(cmd)
	return cmd
}

func explain(cmd *cobra.Command, f *reportFlags, name string) error {
	var report diagnose.Report
	err := f.inspect(cmd.Context(), func(in *inspect.Inspector) (err error) {
		report, err = in.Explain(f.key(name))
		return err
	})
	if err != nil {
		return err
	}
	if err := f.print(cmd.OutOrStdout(), report, func(p *page) { renderReport(p, report, time.Now()) }); err != nil {
		return err
	}
	return f.verdict(stuckNames([]diagnose.Report{report}))
}

// renderReport leads with what is wrong and what to do, and ends with the facts.
func renderReport(p *page, r diagnose.Report, now time.Time) {
	verdict, look := " is not stuck.", bold
	if r.Stuck {
		verdict, look = " is stuck.", red
	} else if i := slices.IndexFunc(r.Links, func(l diagnose.Link) bool { return l.State == diagnose.Wrong }); i >= 0 {
		verdict = " is not stuck, but the link " + string(r.Links[i].Name) + " is wrong."
	} else if len(r.NotChecked) > 0 {
		verdict = " is not stuck, as far as could be checked."
	}
	p.line(p.paint(r.Namespace+"/"+r.Name+verdict, look))
	for _, f := range r.Findings {
		p.line("")
		renderFinding(p, f)
	}

	p.heading("The watcher:")
	p.paragraph("  ", r.Watcher.Message)

	rows := [][]cell{
		cells("Watched:", watchedOf(r)),
		cells("Suspended:", yesNo(r.Suspended)),
		cells("Ready:", r.Ready),
		cells("Values:", string(r.Values)),
	}
	if r.Rollout.Group != "" {
		rows = append(rows, cells("Rollout:", r.Rollout.Group+", wave "+waveOf(r.Rollout)))
	}
	p.line("")
	p.table("", rows)
	renderLinks(p, r.Links)
	p.heading("Sources:")
	renderSources(p, r.Sources, now)

	if len(r.NotChecked) > 0 {
		p.heading("Not checked:")
	}
	for _, note := range r.NotChecked {
		p.line("  " + note)
	}
}

// renderLinks names the links in each state. What is wrong and what was not seen have their own parts of the page.
func renderLinks(p *page, links []diagnose.Link) {
	if len(links) == 0 {
		return
	}
	names := map[diagnose.LinkState][]string{}
	for _, link := range links {
		name := string(link.Name)
		if link.State == diagnose.Pending {
			name += " (" + link.Message + ")"
		}
		names[link.State] = append(names[link.State], name)
	}
	p.heading("From the commit to the pods:")
	for _, state := range []diagnose.LinkState{diagnose.Right, diagnose.Pending, diagnose.Wrong, diagnose.Unseen} {
		if len(names[state]) > 0 {
			p.paragraph("  ", string(state)+": "+strings.Join(names[state], ", "))
		}
	}
}

func renderSources(p *page, sources []diagnose.UsedKey, now time.Time) {
	if len(sources) == 0 {
		p.line("  none")
		return
	}
	rows := [][]cell{cells("SOURCE", "KEY", "FOR", "STATE", "LAST WRITER", "WRITTEN")}
	for _, s := range sources {
		state, written := cell{text: s.State}, "-"
		if s.Optional {
			state.text += " (optional)"
		} else if strings.HasSuffix(s.State, "missing") {
			state.look = red
		}
		if s.WrittenAt != nil {
			written = text.Age(*s.WrittenAt, now) + " ago"
		}
		row := append(cells(s.Kind+"/"+s.Name, cmp.Or(s.Key, "(all)"), s.UsedFor), state)
		rows = append(rows, append(row, cells(cmp.Or(s.Writer, "-"), written)...))
	}
	p.table("  ", rows)
}

func renderFinding(p *page, f diagnose.Finding) {
	title := string(f.Code)
	if f.Stuck {
		title += " (stuck)"
	}
	p.line("  " + p.paint(title, findingStyle(f)))
	p.paragraph("    ", f.Summary)
	p.paragraph("    ", f.Detail)
	p.paragraph("    | ", f.FluxMessage)
	if len(f.Commands) > 0 {
		p.line("    Run:")
	}
	for _, command := range f.Commands { // never wrapped, so that it can be pasted
		p.line("      " + p.paint(command, cyan))
	}
}
