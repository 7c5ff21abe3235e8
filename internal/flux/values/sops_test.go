package values

import (
	"strings"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/release"
)

const (
	sealed   = "ENC[AES256_GCM,data:c2VjcmV0IQ==,iv:aXZpdg==,tag:dGFnIQ==,type:str]"
	sopsFile = "password: " + sealed + "\nsops:\n  mac: " + sealed + "\n  version: 3.9.0\n"
	sopsJSON = `{"data": "` + sealed + `", "sops": {"mac": "` + sealed + `"}}`
)

func TestASOPSFileThatWasNotDecryptedIsInvalidUnderEveryVariant(t *testing.T) {
	for name, f := range map[string]from{
		"YAML": file(sopsFile), "JSON": file(sopsJSON), "with CRLF": file(strings.ReplaceAll(sopsFile, "\n", "\r\n")), "a whole key": file(sealed),
		"dotenv": file("pw=" + sealed + "\nsops_mac=" + sealed), "optional": file(sopsFile).optional(),
		"a value at a path": at("pw", sealed), "a literal value": at("pw", sealed).literal(), "a file at a path": at("pw", sopsJSON), "a literal file": at("pw", sopsFile).literal(),
	} {
		rel, view := setUp(`{"pw": "inline", "l": [[1]]}`, f)
		results := ComputeAll(rel, view, Limit)
		for _, variant := range []Variants{Current, Unsorted, InlineLast, PathsLast} {
			r := results.Best(variant, digest("other"))
			if r.Fault != Invalid || r.Cause != Encrypted || r.Desired != nil || !strings.HasPrefix(r.Message, "Secret/s1 key values.yaml is still encrypted with SOPS") {
				t.Errorf("%s, variant %d: got %+v", name, variant, r)
			}
		}
	}
}

func TestValuesThatOnlyLookLikeSOPSAreValid(t *testing.T) {
	for _, f := range []from{
		file("sops: {enabled: true, mac: aa}"), file("# " + sealed + "\na: 1"), file("pattern: '" + sealed + "'"),
		file("extraObjects:\n- kind: SopsSecret\n  " + strings.ReplaceAll(sopsFile, "\n", "\n  ")), at("note", "it begins with "+sealed).literal(),
	} {
		if r := compute("", f); r.Fault != NoFault || r.EncryptedKeys != "" {
			t.Errorf("%s: got %+v", f.last.Content.Reveal(), r)
		}
	}
}

func TestAReleaseThatRunsWithASOPSFileKeepsGettingItsEdits(t *testing.T) {
	of := func(sources ...from) (*release.Release, Results) {
		rel, view := setUp("", sources...)
		return rel, ComputeAll(rel, view, Limit)
	}
	rel, first := of(file(sopsFile), file("a: 1"))
	_, second := of(file(sopsFile), file("a: 2"))
	_, third := of(file(sopsFile+"b: 1"), file("a: 2"))
	_, another := of(file(sopsFile), file(sopsFile))
	fault := func(r Results) Fault { return r.Best(AnyVariant, rel.Status.AttemptedDigest).Fault }
	if fault(second.Following(first, rel)) != Invalid {
		t.Error("ciphertext that was never deployed is let through")
	}

	rel.Status.AttemptedDigest, rel.Status.Latest.Deployed = digest("a: 1\n"+sopsFile), true

	if r := first.Best(AnyVariant, rel.Status.AttemptedDigest); r.Fault != NoFault || r.Desired == nil || r.EncryptedKeys == "" {
		t.Errorf("what is deployed gives %+v", r)
	}
	if second = second.Following(first, rel); fault(second) != NoFault || fault(third.Following(second, rel)) != NoFault {
		t.Error("an edit is held")
	}
	if fault(another.Following(first, rel)) != Invalid {
		t.Error("a further encrypted key is let through")
	}
}
