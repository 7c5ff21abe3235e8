package preview

import (
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
	"github.com/values-watcher/values-watcher/internal/flux/release"
)

func TestARevertToTheChartThatFluxLastAttemptedIsNoUpgrade(t *testing.T) {
	origin := func(tag, rendered string) ChartOrigin {
		return ChartOrigin{Source: gitops.Ref{Kind: gitops.KindOCI}, Spec: &gitops.SourceSpec{Ref: gitops.Version{Tag: tag}}, rendered: LoadedChart{Version: rendered}}
	}
	for name, row := range map[string]struct {
		attempted     string
		before, after ChartOrigin
		want          Effect
	}{
		"a tag that Flux has refused": {"1.0.0+a", origin("3.0.0", "2.0.0+b"), origin("1.0.0", "1.0.0+a"), None},
		"the same, not rendered":      {"1.0.0+a", origin("3.0.0", ""), origin("1.0.0", ""), Unknown},
		"a tag that Flux has taken":   {"2.0.0+b", origin("2.0.0", "2.0.0+b"), origin("1.0.0", "1.0.0+a"), Upgrade},
	} {
		side := Side{Object: &release.HelmRelease{}}
		c := change{before: side, after: side, oldRel: &release.Release{}, outlook: Outlook{ChartBefore: row.before, ChartAfter: row.after}}
		c.oldRel.Status.AttemptedChart = row.attempted
		if got, why := c.effectOfChart(); got != row.want {
			t.Errorf("%s: got %s (%s), want %s", name, got, why, row.want)
		}
	}
}
