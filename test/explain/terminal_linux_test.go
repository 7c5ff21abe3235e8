package explain_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/values-watcher/values-watcher/test/harness"
)

const columns = 60

// onTerminal runs a command with a pseudo-terminal as its output.
func (u user) onTerminal(env string, args ...string) string {
	u.T.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	u.Must(err)
	defer screen.Close()
	fd := int(screen.Fd())
	u.Must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	u.Must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: columns}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	u.Must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	u.Must(err)

	cmd := exec.CommandContext(u.T.Context(), u.Binary, append(args, "-n", u.Namespace)...)
	cmd.Env, cmd.Stdout = []string{"KUBECONFIG=" + u.Kubeconfig(u.config), env}, terminal
	if args[0] == "diff" { // its progress goes to standard error
		cmd.Stderr = terminal
	}
	u.Must(cmd.Start())
	u.Must(terminal.Close())
	shown, _ := io.ReadAll(screen) // ends in EIO when the command does
	u.Must(cmd.Wait())
	return strings.ReplaceAll(string(shown), "\r\n", "\n")
}

func TestATerminalGetsColourAndWrappedProse(t *testing.T) {
	u := newUser(t)
	u.staged("web", harness.From("ConfigMap/absent"))
	const colourful = "TERM=xterm"
	coloured := u.onTerminal(colourful, "status")
	u.has(coloured, "\x1b[31mSourceMissing\x1b[0m")
	if piped, _ := u.run(0, "status", "-n", u.Namespace); regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(coloured, "") != piped {
		t.Errorf("colour has moved the columns:\n%s%s", coloured, piped)
	}
	u.lacks(u.onTerminal("TERM=dumb", "status")+u.onTerminal(colourful, "status", "-o", "json"), "\x1b")

	text := u.onTerminal("NO_COLOR=1", "explain", "web")
	u.lacks(text, "\x1b")
	u.has(text, "    Flux cannot compose the values without it. Create it,\n")
}

func TestDiffShowsItsProgressOnATerminalAlone(t *testing.T) {
	u := newUser(t)
	input, file := helmRelease("web", echoChart)+helmRelease("api", echoChart), filepath.Join(t.TempDir(), "new.yaml")
	u.Must(os.WriteFile(file, []byte(input), 0o600))
	u.has(u.onTerminal("NO_COLOR=1", "diff", "-f", file), "Checked 1 of 2 releases\r")
	u.lacks(u.diff(0, input), "Checked")
}
