package explain_test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/values-watcher/values-watcher/test/harness"
)

// answer runs approve with a pseudo-terminal as its input, and types once it has been asked and meanwhile has run.
func (u user) answer(typed string, meanwhile func()) (rest string) {
	u.T.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	u.Must(err)
	defer keyboard.Close()
	u.Must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	u.Must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	u.Must(err)
	defer terminal.Close()

	cmd := exec.CommandContext(u.T.Context(), u.Binary, "approve", "web", "-n", u.Namespace)
	cmd.Env, cmd.Stdin = []string{"KUBECONFIG=" + u.Kubeconfig(u.config)}, terminal
	pipe, err := cmd.StderrPipe()
	u.Must(err)
	u.Must(cmd.Start())
	stderr := bufio.NewReader(pipe)
	_, err = stderr.ReadString('?')
	u.Must(err)
	meanwhile()
	_, err = keyboard.WriteString(typed)
	u.Must(err)
	var after bytes.Buffer
	_, _ = after.ReadFrom(stderr)
	_ = cmd.Wait() // the caller looks at what it has said and written
	return after.String()
}

func TestApproveTakesOnlyAYesForTheChangeThatItHasShown(t *testing.T) {
	u := newUser(t)
	u.Values("values", "a: 1")
	u.installed("web", harness.From("ConfigMap/values"), frozen)
	u.Values("values", "a: 2")

	u.has(u.answer("\n", func() {}), "not approved")
	u.has(u.answer("y\n", func() { u.Values("values", "a: 3") }), "has been edited")
	if u.Get("web").Approved != "" {
		t.Fatal("it has approved a change without a yes for it")
	}
	if said := u.answer(" Yes\n", func() {}); u.Get("web").Approved == "" {
		t.Errorf("it has not taken a yes: %s", said)
	}
}
