package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The test runs itself as the second process. By chance alone, the two would share about 20 addresses.
func TestPackagesThatRunAtOnceGetDifferentAddresses(t *testing.T) {
	mine := make([]string, 500)
	for i := range mine {
		mine[i] = FreeAddress()
	}
	if os.Getenv("PRINT_ADDRESSES") != "" {
		fmt.Println(strings.Join(mine, " "))
		return
	}
	other := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	other.Env = append(os.Environ(), "PRINT_ADDRESSES=1")
	out, err := other.Output()
	theirs := strings.Fields(string(out))
	if err != nil || len(theirs) < len(mine) {
		t.Fatalf("the other process: %v\n%s", err, out)
	}
	for _, address := range theirs {
		if slices.Contains(mine, address) {
			t.Errorf("both got %s", address)
		}
	}
}
