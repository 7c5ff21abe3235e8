package release

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestRolloutSettingsNeverLetAReleaseJumpItsGroup(t *testing.T) {
	for _, c := range []struct {
		group, wave, soak string
		want              Rollout
		problems          int
	}{
		{"shop", "0", "5m", Rollout{"shop", 0, 5 * time.Minute}, 0},
		{" Shop\r\n", " 02 ", "1m 30s", Rollout{"shop", 2, 90 * time.Second}, 0},
		{"shop", "first", "0", Rollout{"shop", LastWave, 0}, 1},
		{"shop", "1 0", "1 5s", Rollout{"shop", LastWave, EndlessSoak}, 2},
		{"shop", "99999999999", "-1s", Rollout{"shop", LastWave, EndlessSoak}, 2},
		{"shop", "0", "1d", Rollout{"shop", 0, 24 * time.Hour}, 0},
		{"my shop", "1", "0", Rollout{"", 1, 0}, 1},
		{"", "1", "0", Rollout{"", 1, 0}, 1},
	} {
		settings := map[string]string{RolloutAnnotation: c.group, WaveAnnotation: c.wave, SoakAnnotation: c.soak}
		for _, p := range []Policy{ParsePolicy("apps", nil, settings), ParsePolicy("apps", settings, nil)} {
			if diff := cmp.Diff(&c.want, p.Rollout); diff != "" || len(p.Problems) != c.problems {
				t.Errorf("%q: problems %v (-want +got):\n%s", settings, p.Problems, diff)
			}
		}
	}
	if got := policyOf(RolloutAnnotation, "shop").Rollout; *got != (Rollout{Group: "shop", Wave: 1}) {
		t.Errorf("the defaults are %+v", got)
	}
}
