package inspect

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"testing"
	"time"

	"github.com/values-watcher/values-watcher/internal/command/preview"
)

// pack encodes a revision as Helm does.
func pack(revision string) []byte {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(revision))
	_ = w.Close()
	return base64.StdEncoding.AppendEncode(nil, zipped.Bytes())
}

func TestARevisionIsReadAsHelmWritesIt(t *testing.T) {
	room := maxStoredValues
	got, ok := unpack(pack(`{"version": 7, "config": {"a": 1}, "chart": {"metadata": {"version": "1.2.3"}},
		"info": {"status": "deployed", "last_deployed": "2026-01-02T03:04:05Z", "description": "Rollback to 5"}}`), &room)

	want := preview.StoredRevision{Number: 7, At: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), ChartVersion: "1.2.3", Status: "deployed", RolledBackTo: 5, Values: got.Values}
	if !ok || got != want || len(got.Values.Leaves(true)) != 1 {
		t.Errorf("got %+v, %t; want %+v, with one value", got, ok, want)
	}
	if room == maxStoredValues {
		t.Error("its values have taken no room")
	}
}

func TestARevisionThatIsBrokenOrTooLargeIsLeftOut(t *testing.T) {
	for name, c := range map[string]struct {
		data []byte
		room int
		read bool
	}{
		"without values":         {pack(`{"version": 1}`), maxStoredValues, true},
		"with null values":       {pack(`{"version": 1, "config": null}`), maxStoredValues, true},
		"not zipped":             {[]byte("e30="), maxStoredValues, false},
		"cut short":              {pack(`{"version": 1`), maxStoredValues, false},
		"values that are a list": {pack(`{"config": [1]}`), maxStoredValues, false},
		"no room for its values": {pack(`{"config": {"a": 1}}`), 1, false},
	} {
		if _, read := unpack(c.data, &c.room); read != c.read {
			t.Errorf("%s: read is %t", name, read)
		}
	}
}

func TestOnlyTheDescriptionOfARollbackNamesARevision(t *testing.T) {
	for description, want := range map[string]int{"Rollback to 12": 12, "Upgrade complete": 0, `Upgrade "web" failed: 1234`: 0, "": 0} {
		if got := rollbackTarget(description); got != want {
			t.Errorf("%q: got %d, want %d", description, got, want)
		}
	}
}
