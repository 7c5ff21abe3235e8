package schema

import (
	"testing"
)

func TestAllowFieldTakesEachSpellingOfAPath(t *testing.T) {
	const path = `spec.ports[1].example\.com/later.x`
	for written, want := range map[string]bool{
		path: true, "spec.ports.example.com/later": true, `spec.ports[].example\.com/later`: true, ".spec.ports": true, "spec.ports[1]": true,
		"spec.ports[0]": false, "spec.port": false, "spec.portsOfOld": false, "ports": false, path + ".y": false, "": false,
	} {
		if got := IsAllowed(path, []string{written}); got != want {
			t.Errorf("%q: got %t, want %t", written, got, want)
		}
	}
}
