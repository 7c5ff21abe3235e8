package redact

import (
	"encoding/base64"
	"strconv"
	"testing"

	"github.com/values-watcher/values-watcher/internal/flux/source"
)

const upgradeFailure = "Helm upgrade failed for release apps/web with chart app@1.0.0: "

func TestWhatCameFromASecretIsRedacted(t *testing.T) {
	b64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	const long = "correct-horse-Battery-staple-42"
	for name, c := range map[string]struct {
		secret, message, want string
		single                bool
	}{
		"a nested value":        {secret: "db: {users: [{pw: s3cr3t}]}", message: `got "s3cr3t" here`, want: `got "[redacted]" here`},
		"a short value":         {secret: "pin: 42", message: "42 is not 1420", want: "[redacted] is not 1420"},
		"inside a word":         {secret: "pw: s3cr3t", message: "no xs3cr3ty here", want: "no [redacted] here"},
		"in other letters":      {secret: "pw: S3cr3T", message: "no s3CR3t", want: "no [redacted]"},
		"cut short":             {secret: "pw: " + long, message: "near ...|" + long[3:20] + "|...", want: "near ...|[redacted]|..."},
		"punctuation alone":     {secret: `pw: "$%^&"`, message: "bad $%^& here", want: "bad [redacted] here"},
		"escaped":               {secret: `pw: 'a"b\c'`, message: "bad " + strconv.Quote(`a"b\c`), want: `bad "[redacted]"`},
		"one line of many":      {secret: "pem: |\n  first\n  second\n", message: "at second.", want: "at [redacted]."},
		"a number as a float":   {secret: "pin: 12345678", message: "got 1.2345678e+07", want: "got [redacted]"},
		"in base64":             {secret: "pw: ab", message: "got " + b64("ab"), want: "got [redacted]="},
		"within longer base64":  {secret: "pw: " + long, message: "got " + b64("user:"+long), want: "got [redacted]"},
		"the whole in base64":   {secret: "a: b\nc: d\ne: f\n", message: "got " + b64("a: b\nc: d\ne: f\n"), want: "got [redacted]"},
		"decoded by the chart":  {secret: "pw: " + b64("letmein"), message: "got letmein", want: "got [redacted]"},
		"a key":                 {secret: "users: {alice: x}", message: "no alice", want: "no [redacted]"},
		"not YAML":              {secret: "[oh,no", message: `key "no" has`, want: `key "[redacted]" has`},
		"one value, like a map": {secret: "ab: cd #ef", single: true, message: "got ef", want: "got [redacted]"},
		"Kubernetes' own words": {secret: "name: X_Y # for the record", message: "metadata.name: too long for the label", want: "metadata.name: too long [redacted] label"},
		"Flux's own opening":    {secret: "db: web", message: upgradeFailure + "web", want: upgradeFailure + "[redacted]"},
		"nothing":               {secret: "", message: "as it was", want: "as it was"},
	} {
		if got := redact(c.message, []secret{{content: source.NewContent(c.secret), single: c.single}}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatIsPublicStaysReadableBesideASecret(t *testing.T) {
	for secret, want := range map[string]string{
		"env: production\nmode: deadline exceeded": `"production/web-out": context deadline exceeded, web-s3cr3t`,
		"pw: web-s3cr3t": `"production/web-out": context deadline exceeded, [redacted]`,
	} {
		const message = `"production/web-out": context deadline exceeded, web-s3cr3t`
		if got := redact(message, secretsOf(secret), "web", "production"); got != want {
			t.Errorf("with %q: got %q, want %q", secret, got, want)
		}
	}
}

func secretsOf(content string) []secret { return []secret{{content: source.NewContent(content)}} }
