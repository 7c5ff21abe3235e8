package change

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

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

func viewWith(salts map[string]byte) (view source.View) {
	for kind, salt := range salts {
		view = append(view, source.Reading{Use: source.Use{ID: source.ID{Kind: kind}}, Last: source.KeyContent{Salt: [16]byte{salt}}})
	}
	return view
}

var at = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func tag(value string) Set { return leavesOf("{tag: " + value + "}").Since(leavesOf("{}")) }

// storedRecord was written by the first release that has a record. Every later one must open it whole.
const storedRecord = "FcvuBWYLqp5BOpnq+RASrnab6wm1eAnbCL4NTe6wr6f3v64X3S+re6gBqyywcJ7TQMixjr4xJzn+o08iY4Mo6E6M9oqY7+uz/INwg+r2F5NRl/XtayGJLvEe" +
	"o7e70Sk+wNE+xke8yy/aQs/hu3pjL6fDM9kFGusiQ7jH1BvEtoZqe+wIFlHrkEWoXFDr8S/IQFkZzXnY1JIsLBBjaKIaLbDrAMc0Uzsln9bg0Ldg3kXfOkn7" +
	"mf2oAgWnb0ck5WVvFGqiP5/PfhW09CHTzNspQgfgYyQb0qUwCa5kUxxe+YaB11D3DBHOJhWX/Ip6x0EKvYdj8xWBhY1FD22r/fSKWtAqh76WYaJFTq2rBQqi" +
	"vrHS5A+mP3+wVazjj0SCCE22IU3G4TBG12ZqvRzak8trIiplZX0pv1OietGyxBkYUvqJ/8VCyj4NWpDgStvrrHS0XRsOT0YzPCLpWQJb98tf4faV5Pq99373" +
	"tnxqwVniTYKX/fK+6zqgkmLCdqktSpl0xpA/CRBuL03IR2VqsrIvEQ"

func TestStoredRecordIsMigratedWholeAndOnlyWithTheSecretsUID(t *testing.T) {
	rel := &release.Release{}
	rel.Status.Helm.BeganAt = at.Unix()
	want := History{
		Ran: leavesOf("{tag: v3}"), Attempt: Attempt{Generation: 2, Digest: 3}, Partial: true,
		Trial:  Trial{Leaves: tag("v3"), Began: at, Deployed: true, Since: at, NoProof: true},
		Proved: Earlier{leavesOf("{tag: v1}").ID(), at.Add(Day)}, Soaking: Earlier{Until: at.Add(Day)},
		Bars: []Bar{{Leaves: tag("v2"), End: Failed, Until: at.Add(Day)}},
	}

	got, opened := Migrate(storedRecord, rel, viewWith(map[string]byte{source.Secret: 1, source.ConfigMap: 2}), at)
	if diff := cmp.Diff(want, got); !opened || diff != "" {
		t.Errorf("opened %t (-want +got):\n%s", opened, diff)
	}
	if _, opened := Migrate(storedRecord, rel, viewWith(map[string]byte{source.Secret: 3, source.ConfigMap: 2}), at); opened {
		t.Error("it opens without the Secret")
	}
}

// storedHistory has every field but those in storedSoak. Every later release must open it whole.
const storedHistory = "f6x7XoFDUPtkig6M0G0Hc1ibQUoaTEiHLs77vbR+mPtVTAQ6Fmzbiu1VKj276DK55K3RAsxEC15wXpZpvXvgI8ANXzAs36NgvIQMX7v5pxAzL1Li1kqaWR9B" +
	"AXS9DKlbFPoy0K+Fh1AX2/c/p05dRzjiUKuw5jARK5j+oowW0ZT4cr49Db+UNQER53dp7GRXPrzvUV4seTS6bk8RIN4BkTYqZqE7taPg2T43wI4Ro3vb4Lou" +
	"Jf/t0NW8TLI2i+7HAdMP8EYahUvwNrw1LXeSfynwMcx9SFLvu9c9Kq2fhlZ/qwk9yJnzOCMmuJ+T2yjrA8ZqpKSt5TBZbmXa+/0mvEmG8E+/BZYFQabBQ5HK" +
	"BypXr0ZI3CmP8J5IUEMg1gfLqEBmVETkf9e2xIm9bqVYa++8dC/MA+ICG356R1MNkhefyTeNNnnD0kavqcb23Bjc0lIrtiq+wE+RBMkLiFSCcdjvXqVFi9o1" +
	"rMqfKe8iGPG22DF7C1W0r00PLoIIBc4esWZidoMDWWWZLVzXVKAXFgIazTisvBrxI4zjlHGdCA"

func TestStoredHistoryOpensWhole(t *testing.T) {
	want := History{
		Ran: Set{1, 2}, Attempt: Attempt{1, 2, "1.0.0"}, Partial: true, Next: &Next{Set{3}, Attempt{Generation: 2}, Attempt{Digest: 4}, true, true},
		Trial: Trial{Set{1}, Set{2}, Set{4}, at, 2, true, true, at, 0, release.SoakWait{}, 0, "", true, true, true, true, at, true},
		Crash: release.Crash{Revision: 3, Cause: "crashes"}, Proved: Earlier{5, at}, Soaking: Earlier{6, at},
		Bars: []Bar{{release.Key{Namespace: "apps", Name: "a"}, 1, "web", Set{7}, Failed, at, true, true, true}},
		Ties: []Tie{{release.Key{Namespace: "apps", Name: "b"}, 8, 9, Unsoaked}},
	}
	var got History
	if opened := (SealingKey{1}).Open("apps/web", storedHistory, &got); !opened || !cmp.Equal(want, got) {
		t.Errorf("opened %t (-want +got):\n%s\nit is now sealed as %s", opened, cmp.Diff(want, got), SealingKey{1}.Seal("apps/web", want))
	}
}

const storedSoak = "dvOXopzdacuiapiJTd+/YnsDpSgk7SLg4Yl/3cdPENclh3srPNdb6ONYG9vTk3MaYhdmE+oSLq4VV+DEN3fLJVkAHfVLmoWb/uHEtBacvv8QkSUG/oRj" +
	"9FTu+wigrJMSI4g2Jr+T9f8fQ0mr+ZofKs8XxkoFuPwd9fCkKDt4ReBM2bUexkgcNqQZyh94y4mQsT76R+IAsdFzGKpmV4WK6/qbThWKeb+EsVQeZEsU"

func TestStoredSoakOpensWhole(t *testing.T) {
	want := History{
		Trial: Trial{Since: at, Lost: time.Minute, Wait: release.SoakWait{Cause: "is paused", Remedy: "resume it", Stuck: true}, Revision: 2, Asked: "a"},
		Crash: release.Crash{Asked: "b"},
	}
	var got History
	if opened := (SealingKey{1}).Open("apps/web", storedSoak, &got); !opened || !cmp.Equal(want, got) {
		t.Errorf("opened %t (-want +got):\n%s\nit is now sealed as %s", opened, cmp.Diff(want, got), SealingKey{1}.Seal("apps/web", want))
	}
}

func TestOneKeyIsTheSameChangeAtAnyTargetPath(t *testing.T) {
	changeAt := func(path, before, after string) Set {
		rel := &release.Release{ValuesFrom: []meta.ValuesReference{{Kind: source.Secret, Name: "db", ValuesKey: "host", TargetPath: path}}}
		return OfStored(rel, []byte(after)).Since(OfStored(rel, []byte(before)))
	}
	for name, c := range map[string]struct {
		path, before, after, otherAfter string
		same                            bool
	}{
		"a value":      {"db.host", `{"db":{"host":"a"}}`, `{"db":{"host":"b"}}`, `{"x":"b"}`, true},
		"in a list":    {"hosts[1]", `{"hosts":[null,"a"]}`, `{"hosts":[null,"b"]}`, `{"x":"b"}`, true},
		"a whole list": {"hosts", `{"hosts":["a","b"]}`, `{"hosts":["a","c"]}`, `{"x":["a","c"]}`, true},
		"it is pinned": {"db.host", `{"db":{"host":"a"}}`, `{"db":{"host":"pin"}}`, `{"x":"b"}`, false},
	} {
		other := changeAt("x", `{"x":"a"}`, c.otherAfter)
		if same := slices.ContainsFunc(changeAt(c.path, c.before, c.after), other.Has); same != c.same {
			t.Errorf("%s: the same change: %t", name, same)
		}
	}
}

func TestStoredValuesHaveTheLeavesOfTheSameMergedOnes(t *testing.T) {
	const config = `{"image":{"tag":"v1"},"replicas":2,"hosts":["a","b"],"tls":true}`
	if diff := cmp.Diff(leavesOf(config), OfStored(&release.Release{}, []byte(config)).Union(OfSpec(release.Rendering{}))); diff != "" {
		t.Errorf("(-merged +stored):\n%s", diff)
	}
	for name, config := range map[string]string{
		"none": "", "no object": "[1]", "too many": `{"a":[` + strings.Repeat("1,", maxLeaves) + "1]}",
		"too deep": strings.Repeat(`{"a":`, 300) + "1" + strings.Repeat("}", 300),
	} {
		if leaves := OfStored(&release.Release{}, []byte(config)); leaves != nil {
			t.Errorf("%s: %d leaves", name, len(leaves))
		}
	}
}

func TestBarsOfAValueThatKeepsChangingPushOutNoOther(t *testing.T) {
	for _, noiseFails := range []bool{false, true} {
		var bars []Bar
		image := leavesOf("{image: bad}").Since(leavesOf("{}"))
		for tick := range 4 * maxBars {
			if tick == 2*maxBars {
				bars = AddBar(bars, Bar{Leaves: image})
			}
			bars = AddBar(bars, Bar{Leaves: leavesOf(fmt.Sprintf("{tick: %d}", tick)).Since(leavesOf("{}")), End: map[bool]End{true: Failed}[noiseFails]})
		}
		kept := slices.ContainsFunc(bars, func(bar Bar) bool { return bar.Leaves.Has(image[0]) })
		if !kept || len(bars) != maxBars {
			t.Errorf("noise fails %t: kept %t, in %d bars", noiseFails, kept, len(bars))
		}
	}
}

func TestRecordOfAnEarlierVersionTakesNeitherTheChartNorTheFieldsForAChange(t *testing.T) {
	var obj release.HelmRelease
	if err := json.Unmarshal([]byte(`{"metadata":{"generation":2},"spec":{"serviceAccountName":"a"},"status":{"lastAttemptedRevision":"1.0.0"}}`), &obj); err != nil {
		t.Fatal(err)
	}
	rel := obj.Release().WithGate(release.Gate{Gated: true, Artifact: &release.Artifact{Revision: "1.0.0", Identity: 7}})
	now := func(values string) Set {
		return leavesOf(values).Union(OfFields(rel.Rendering)).Union(OfChart(rel.Artifact))
	}
	rel.Status.Helm.BeganAt = at.Unix()
	record, _ := Migrate(storedRecord, rel, viewWith(map[string]byte{source.Secret: 1}), at)
	record.Complete(rel)

	if pending := now("{tag: v3}").Since(record.Ran); len(pending) > 0 {
		t.Errorf("%d leaves are pending", len(pending))
	}
	if !record.IsRevert(record.Uncompleted(rel, now("{tag: v1}")), at) || record.IsRevert(record.Uncompleted(rel, now("{tag: v2}")), at) {
		t.Error("it does not know what the release ran before")
	}
}
