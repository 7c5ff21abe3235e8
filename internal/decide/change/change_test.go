package change

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/values-watcher/values-watcher/internal/flux/release"
	"github.com/values-watcher/values-watcher/internal/flux/source"
	"github.com/values-watcher/values-watcher/internal/flux/values"
)

func leavesOf(inline string) Set {
	return Of(&release.Release{Inline: []byte(inline)}, nil, values.Limit)
}

func TestMembersHaveTheSameChangeWhateverElseTheirValuesHold(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, otherBefore, otherAfter string
		same                                   bool
	}{
		"from different values":   {"{host: a, tag: v1}", "{host: a, tag: v3}", "{host: b, tag: v2}", "{tag: v3, host: b}", true},
		"in a list":               {"{env: [a, x]}", "{env: [a, z]}", "{env: [b, x]}", "{env: [b, z]}", true},
		"a removal":               {"{a: 1, b: 1}", "{a: 1}", "{a: 2, b: 2}", "{a: 2}", true},
		"another value":           {"{tag: v1}", "{tag: v2}", "{tag: v1}", "{tag: v3}", false},
		"another path":            {"{}", "{a: {b: 1}}", "{}", "{a.b: 1}", false},
		"a number and its digits": {"{}", "{a: 1}", "{}", "{a: '1'}", false},
	} {
		one, other := leavesOf(c.after).Since(leavesOf(c.before)), leavesOf(c.otherAfter).Since(leavesOf(c.otherBefore))
		if len(one) != 1 || cmp.Equal(one, other) != c.same {
			t.Errorf("%s: the changes are %x and %x", name, one, other)
		}
	}
}

func TestValuesWithTooManyLeavesStillChange(t *testing.T) {
	many := strings.Repeat("x, ", maxLeaves)
	before, after := leavesOf("{list: ["+many+"a]}"), leavesOf("{list: ["+many+"b]}")
	if len(after) > 10 || len(after.Since(before)) != 1 {
		t.Errorf("%d leaves, of which %d have changed", len(after), len(after.Since(before)))
	}
}

func keyWith(salts map[string]byte) Key {
	var view source.View
	for kind, salt := range salts {
		view = append(view, source.Reading{Use: source.Use{ID: source.ID{Kind: kind}}, Last: source.Key{Salt: [16]byte{salt}}})
	}
	return KeyOf(view)
}

// storedRecord was written by the first release that has a record. Every later one must open it whole.
const storedRecord = "FcvuBWYLqp5BOpnq+RASrnab6wm1eAnbCL4NTe6wr6f3v64X3S+re6gBqyywcJ7TQMixjr4xJzn+o08iY4Mo6E6M9oqY7+uz/INwg+r2F5NRl/XtayGJLvEe" +
	"o7e70Sk+wNE+xke8yy/aQs/hu3pjL6fDM9kFGusiQ7jH1BvEtoZqe+wIFlHrkEWoXFDr8S/IQFkZzXnY1JIsLBBjaKIaLbDrAMc0Uzsln9bg0Ldg3kXfOkn7" +
	"mf2oAgWnb0ck5WVvFGqiP5/PfhW09CHTzNspQgfgYyQb0qUwCa5kUxxe+YaB11D3DBHOJhWX/Ip6x0EKvYdj8xWBhY1FD22r/fSKWtAqh76WYaJFTq2rBQqi" +
	"vrHS5A+mP3+wVazjj0SCCE22IU3G4TBG12ZqvRzak8trIiplZX0pv1OietGyxBkYUvqJ/8VCyj4NWpDgStvrrHS0XRsOT0YzPCLpWQJb98tf4faV5Pq99373" +
	"tnxqwVniTYKX/fK+6zqgkmLCdqktSpl0xpA/CRBuL03IR2VqsrIvEQ"

func TestStoredRecordOpensWholeAndOnlyWithTheSecretsUID(t *testing.T) {
	at, rel := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), &release.Release{Key: release.Key{Namespace: "apps", Name: "web"}, Generation: 2}
	var want Record
	want.Give(rel, leavesOf("{tag: v1}"), Attempt{Digest: 1}, false, at)
	want.Start(at, false)
	want.Pass(at)
	want.Give(rel, leavesOf("{tag: v2}"), Attempt{Digest: 2}, false, at)
	want.Fail(false)
	want.Give(rel, leavesOf("{tag: v3}"), Attempt{Digest: 3}, true, at)
	want.Start(at, false)
	want.HasFields = false // that release stored none

	got, opened := keyWith(map[string]byte{source.Secret: 1, source.ConfigMap: 2}).Open(storedRecord)
	if diff := cmp.Diff(want, got); !opened || diff != "" {
		t.Errorf("opened %t (-want +got):\n%s", opened, diff)
	}
	if sealed := keyWith(map[string]byte{source.Secret: 1}).Seal(&want); sealed != storedRecord {
		t.Errorf("the same record is rewritten as %s", sealed)
	}
	if _, opened := keyWith(map[string]byte{source.Secret: 3, source.ConfigMap: 2}).Open(storedRecord); opened {
		t.Error("it opens without the Secret")
	}
}

func TestStoredValuesHaveTheLeavesOfTheSameMergedOnes(t *testing.T) {
	const config = `{"image":{"tag":"v1"},"replicas":2,"hosts":["a","b"],"tls":true}`
	if diff := cmp.Diff(leavesOf(config), OfStored([]byte(config)).Union(OfSpec(release.Rendering{}))); diff != "" {
		t.Errorf("(-merged +stored):\n%s", diff)
	}
	for name, config := range map[string]string{
		"none": "", "no object": "[1]", "too many": `{"a":[` + strings.Repeat("1,", maxLeaves) + "1]}",
		"too deep": strings.Repeat(`{"a":`, 300) + "1" + strings.Repeat("}", 300),
	} {
		if leaves := OfStored([]byte(config)); leaves != nil {
			t.Errorf("%s: %d leaves", name, len(leaves))
		}
	}
}

func TestBarsOfAValueThatKeepsChangingPushOutNoOther(t *testing.T) {
	for _, noiseFails := range []bool{false, true} {
		var r Record
		image := leavesOf("{image: bad}").Since(leavesOf("{}"))
		for tick := range 4 * maxDropped {
			if tick == 2*maxDropped {
				r.drop(Bar{Leaves: image})
			}
			r.drop(Bar{Leaves: leavesOf(fmt.Sprintf("{tick: %d}", tick)).Since(leavesOf("{}")), Failed: noiseFails})
		}
		kept := slices.ContainsFunc(r.Dropped, func(bar Bar) bool { return bar.Leaves.Has(image[0]) })
		if !kept || len(r.Dropped) != maxDropped {
			t.Errorf("noise fails %t: kept %t, in %d bars", noiseFails, kept, len(r.Dropped))
		}
	}
}

func TestRecordOfAnEarlierVersionTakesNeitherTheChartNorTheFieldsForAChange(t *testing.T) {
	var obj release.Object
	if err := json.Unmarshal([]byte(`{"metadata":{"generation":2},"spec":{"serviceAccountName":"a"},"status":{"lastAttemptedRevision":"1.0.0"}}`), &obj); err != nil {
		t.Fatal(err)
	}
	rel := obj.Release().Behind(release.Gate{Gated: true, Artifact: &release.Artifact{Revision: "1.0.0", Identity: 7}})
	now := func(values string) Set {
		return leavesOf(values).Union(OfFields(rel.Rendering)).Union(OfChart(rel.Artifact))
	}
	record, _ := keyWith(map[string]byte{source.Secret: 1}).Open(storedRecord)
	record.Complete(rel)

	if pending := now("{tag: v3}").Since(record.Given); len(pending) > 0 {
		t.Errorf("%d leaves are pending", len(pending))
	}
	if !record.IsRevert(rel, now("{tag: v1}")) || record.IsRevert(rel, now("{tag: v2}")) {
		t.Error("it does not know what the release ran before")
	}
}
