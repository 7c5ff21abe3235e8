package preview

import (
	"strings"
	"testing"
)

func TestAPathChoosesTheValuesAtAndBelowIt(t *testing.T) {
	now := given{configMap: "{log: {level: info}, logo: x, hosts: [a], labels: {example.com/team: b}}"}.side(t)
	for path, want := range map[string]string{
		"log":                     "log.level",
		".Values.log.level":       "log.level",
		"hosts":                   "hosts[0]",
		"labels.example.com/team": `labels.example\.com/team`,
		"log.levle":               "the values of web have nothing at log.levle; did you mean log.level?",
	} {
		origins, err := OriginsOf(now, path, false)
		var got []string
		for _, leaf := range origins.Values {
			got = append(got, leaf.Path)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
