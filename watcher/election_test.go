package watcher

import "testing"

// The names are literal because two releases must agree on them during an upgrade.
func TestEachShardHasItsOwnLeaseHoweverItIsSpelt(t *testing.T) {
	for _, c := range []struct {
		selector   string
		namespaces []string
		want       string
	}{
		{"", []string{""}, ""},
		{"shard=a,team=x", []string{""}, "-3e5fffd7d85c9563"},
		{" team = x, shard=a", []string{""}, "-3e5fffd7d85c9563"},
		{"shard=b,team=x", []string{""}, "-72bce26c065ead4f"},
		{"", []string{"apps", "db"}, "-2dc142626be0930f"},
	} {
		if got := leaseName(c.selector, c.namespaces); got != "values-watcher-leader-election"+c.want {
			t.Errorf("leaseName(%q, %q) = %s, want the suffix %q", c.selector, c.namespaces, got, c.want)
		}
	}
}
