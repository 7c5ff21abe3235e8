package shell

import (
	"os/exec"
	"testing"
)

func TestAShellReadsASuggestedCommandAsItWasMeant(t *testing.T) {
	for _, word := range []string{"--context=prod", "--context=it's $(echo x) `echo y` *", "--kubeconfig=/a  b/c;d", "~", ""} {
		command := Shell{ClusterFlags: []string{word}}.Command("printf", "[%s]")
		out, err := exec.CommandContext(t.Context(), "sh", "-c", command).Output()
		if err != nil || string(out) != "["+word+"]" {
			t.Errorf("%s printed %q (%v), want [%s]", command, out, err, word)
		}
	}
	if command := (Shell{ClusterFlags: []string{"--context=a\nb"}}).Command("flux"); command != "" {
		t.Errorf("got %q, want no command, since it cannot be shown on one line", command)
	}
}
