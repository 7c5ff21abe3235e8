package helm

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"
	"time"
)

// certificate has the fields of what the template functions for certificates return.
type certificate struct{ Cert, Key string }

// randomness stands in for the template functions that give another result each time. Each stand-in
// depends on its arguments and the seed alone, so two renderings differ only by their inputs.
type randomness struct {
	seed int
	// used means that a template has called one.
	used bool
}

func (r *randomness) sum(arguments ...any) string {
	r.used = true
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q", r.seed, arguments))
	return hex.EncodeToString(sum[:])
}

// text returns a function that makes texts of some characters.
func (r *randomness) text(alphabet string) func(int) string {
	return func(length int) string {
		r.used = true
		turned := alphabet[r.seed:] + alphabet[:r.seed]
		return strings.Repeat(turned, max(length, 0)/len(turned)+1)[:max(length, 0)]
	}
}

func (r *randomness) pem(label string, arguments ...any) string {
	return "-----BEGIN " + label + "-----\n" + r.sum(label, arguments) + "\n-----END " + label + "-----\n"
}

func (r *randomness) certificate(arguments ...any) certificate {
	return certificate{r.pem("CERTIFICATE", arguments...), r.pem("PRIVATE KEY", arguments...)}
}

func (r *randomness) funcs() template.FuncMap {
	const letters = "randomxyz"
	funcs := template.FuncMap{
		"randAlpha": r.text(letters), "randAlphaNum": r.text(letters), "randAscii": r.text(letters), "randNumeric": r.text("123456789"),
		"randBytes": func(length int) string { return base64.StdEncoding.EncodeToString([]byte(r.text(letters)(length))) },
		"randInt":   func(low, high int) int { r.used = true; return min(low+r.seed, high-1) },
		"uuidv4":    func() string { return "00000000-0000-4000-8000-" + r.sum()[:12] },
		"shuffle":   func(s string) string { return s },
		"now": func() time.Time {
			r.used = true
			return time.Date(2030+r.seed, time.Month(1+r.seed), 1+r.seed, r.seed, r.seed, r.seed, 0, time.UTC)
		},
		"ago":           func(any) string { return "0s" },
		"bcrypt":        func(password string) string { return "$2a$10$" + r.sum(password)[:53] },
		"htpasswd":      func(user, password string, _ ...any) string { return user + ":$2a$10$" + r.sum(password)[:53] },
		"encryptAES":    func(password, plain string) string { return r.sum(password, plain) },
		"genPrivateKey": func(kind string) string { return r.pem("PRIVATE KEY", kind) },
		"buildCustomCert": func(cert, key string) (certificate, error) {
			decodedCert, errCert := base64.StdEncoding.DecodeString(cert)
			decodedKey, errKey := base64.StdEncoding.DecodeString(key)
			return certificate{string(decodedCert), string(decodedKey)}, errors.Join(errCert, errKey)
		},
		// Sprig returns these in the order of a Go map.
		"keys": func(tables ...map[string]any) []string {
			all := []string{}
			for _, table := range tables {
				all = append(all, slices.Sorted(maps.Keys(table))...)
			}
			return all
		},
		"values": func(table map[string]any) []any {
			all := []any{}
			for _, key := range slices.Sorted(maps.Keys(table)) {
				all = append(all, table[key])
			}
			return all
		},
	}
	for _, name := range []string{"genCA", "genSelfSignedCert", "genSignedCert"} {
		funcs[name], funcs[name+"WithKey"] = r.certificate, r.certificate
	}
	return funcs
}

// lookups stands in for lookup. A chart is not let into the cluster, where it could read any Secret that we can.
type lookups struct {
	// finds says for which calls an empty object is made up. It may be nil. The others find nothing.
	finds func(call string) bool
	calls []string
}

func (l *lookups) lookup(apiVersion, kind, namespace, name string) map[string]any {
	call := strings.Join([]string{apiVersion, kind, namespace, name}, " ")
	l.calls = append(l.calls, call)
	if l.finds == nil || !l.finds(call) {
		return map[string]any{}
	}
	metadata := map[string]any{"name": name, "namespace": namespace, "labels": map[string]any{}, "annotations": map[string]any{}}
	return map[string]any{"metadata": metadata, "data": map[string]any{}, "spec": map[string]any{}, "items": []any{}}
}
