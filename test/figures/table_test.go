package figures

import "testing"

func TestSummaryIsTheMedianAndTheRange(t *testing.T) {
	for want, samples := range map[string][]float64{"": nil, "7": {7, 7}, "2 (1–1234)": {1234.4, 1, 2}, "1.5 (1–2)": {2, 1}} {
		if got := summary(samples); got != want {
			t.Errorf("summary(%v) = %q, want %q", samples, got, want)
		}
	}
}

func TestP99LeavesOutTheHighestOfAHundredSamples(t *testing.T) {
	var figures Table
	for i := range 100 {
		figures.Add("edits", "ms", "ours", float64(100-i))
	}

	figures.AddP99("edits", "ms", "p99")

	if got := summary(figures.row("edits", "p99").samples["ours"]); got != "99" {
		t.Errorf("the p99 of 1 to 100 is %s", got)
	}
}
