package release

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// MaxDuration bounds every duration that is set, so that multiples of it cannot overflow.
const MaxDuration = 30 * 24 * time.Hour

var (
	errDuration = errors.New("it must be a duration such as 500ms, 10s, 1m30s or 2d (at most 30d), or 0")
	// durationPart is a number and its unit. A space may not split a number: "1 5s" may mean 15s or 1.5s.
	durationPart = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+) ?([a-zµμ]+)(?:, | and | )?`)
	units        = map[time.Duration]string{
		time.Nanosecond:    "ns",
		time.Microsecond:   "us µs μs",
		time.Millisecond:   "ms msec millisecond milliseconds",
		time.Second:        "s sec secs second seconds",
		time.Minute:        "m min mins minute minutes",
		time.Hour:          "h hr hrs hour hours",
		24 * time.Hour:     "d day days",
		7 * 24 * time.Hour: "w wk week weeks",
	}
)

// ParseDuration reads a duration as people type it. time.ParseDuration knows neither days nor words.
func ParseDuration(value string) (time.Duration, error) {
	rest := strings.ToLower(strings.Join(strings.Fields(value), " "))
	if rest == "0" {
		return 0, nil
	}
	var total float64
	for first := true; first || rest != ""; first = false {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil {
			return 0, errDuration
		}
		number, _ := strconv.ParseFloat(part[1], 64) // one that is too large becomes infinity
		unit := unitOf(part[2])
		total += number * float64(unit)
		if unit == 0 || total > float64(MaxDuration) {
			return 0, errDuration
		}
		rest = rest[len(part[0]):]
	}
	return time.Duration(total + 0.5), nil
}

func unitOf(word string) time.Duration {
	for unit, spellings := range units {
		if strings.Contains(" "+spellings+" ", " "+word+" ") {
			return unit
		}
	}
	return 0
}
