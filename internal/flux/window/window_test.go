package window_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/values-watcher/values-watcher/internal/flux/window"
)

func parse(t *testing.T, text string) window.Schedule {
	t.Helper()
	s, err := window.Parse(text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return s
}

func TestAWindowIsReadAsPeopleTypeIt(t *testing.T) {
	for want, spellings := range map[string][]string{
		"Mon-Fri 22:00-06:00 Europe/Berlin": {
			"mon-fri 22:00-6:00 europe/berlin", "MONDAY - FRIDAY 22:00 - 06:00 EUROPE/BERLIN", "weekdays 10pm-6am Europe/Berlin",
			"Monday to Friday from 10 p.m. until 6:00 AM (Europe/Berlin)", "Mon–Fri 22:00–06:00\u00a0Europe/Berlin",
			"\ufeff Mon..Fri\t22.00-06.00 Europe/Berlin\r\n", "Mon,Tues, Wed Thurs and Fri 2200-0600 Europe/Berlin",
			"Mon-Fri, 22-6, Europe/Berlin;", `"Mon-Fri: 22:00:00-06:00:00 Europe/Berlin"`,
		},
		"Mon-Sun 09:00-10:00 UTC":                      {"09:00-10:00", "daily 9-10", "every day 9am-10am GMT", "* 09:00-10:00Z", "Sun-Sat 9:00-10:00 utc"},
		"Mon-Sun 09:00-10:00 UTC+05:30":                {"09:00-10:00 +05:30", "09:00-10:00 GMT+5:30", "09:00-10:00 utc+0530"},
		"Mon-Sun 00:00-12:00 UTC-05:00":                {"12am-12pm UTC-5"},
		"Mon,Fri-Sun 22:00-24:00 CET":                  {"Fri-Mon 22:00-00:00 cet"},
		"Sat-Sun 00:00-24:00 UTC":                      {"weekends", "Sat & Sun", "Saturdays, Sundays 00:00-00:00"},
		"Sun 00:00-24:00 America/New_York":             {"Sun america/new_york"},
		"Sun 01:00-02:00 America/Port-au-Prince":       {},
		"Fri 22:00-Mon 06:00 UTC":                      {"Friday 10pm to Monday 6am"},
		"Fri 22:00-06:00 UTC":                          {"Fri 22:00 - Sat 06:00"},
		"Tue 09:00-10:00 CET; Tue 14:00-15:00 CET":     {"Tue 09:00-10:00, 14:00-15:00 CET", "Tue 09:00-10:00 CET and 14:00-15:00 CET"},
		"Mon 01:00-02:00 UTC; Sat 03:00-04:00 UTC":     {"Mon 1-2, Sat 3-4", "Mon 1-2\nSat 3-4\n", "- Mon 1-2\n- Sat 3-4", `["Mon 1-2", "Sat 3-4"]`},
		"Mon 01:00-02:00 UTC; Sat 03:00-04:00 EET":     {"Mon 1-2; Sat 3-4 EET", "Mon 1-2 UTC, Sat 3-4 EET"},
		"Mon 01:00-02:00 UTC; Mon-Sun 03:00-04:00 UTC": {"Mon 1-2; 3-4"},
	} {
		for _, spelling := range append(spellings, want) {
			if got := parse(t, spelling).String(); got != want {
				t.Errorf("%q was read as %q, want %q", spelling, got, want)
			}
		}
	}
}

func TestAWindowThatCannotBeReadNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		" ;\n":                        "empty",
		"true":                        "expected a day or a time at true",
		"0 22 * * 1-5":                "expected a dash",
		"Mon-Fry 22:00-06:00":         `expected a day at "Fry`,
		"Mon,Tux 22:00-06:00":         "Tux is no day or time zone",
		"Mon 22:00":                   "closes is missing",
		"Mon 22:00-":                  "a time is missing",
		"Mon 22:00-25:00":             "25:00 is no time of day",
		"Mon 22:60-23:00":             "22:60 is no time of day",
		"Mon 13pm-2am":                "13pm is no time of day",
		"Mon 24:00-02:00":             "00:00 of the next day",
		"Mon 09:00-09:00":             "closes when it opens",
		"Mon 9-5":                     "two ways",
		"Mon 9:00-5:00":               "two ways",
		"Mon 1-3pm":                   "two ways",
		"Mon-Fri 22:00-Sat 06:00":     "one day only",
		"22:00-06:00 Mon-Fri":         "days before the times",
		"Mon 1-2, Sat 3-4 Asia/Tokyo": "give each its zone",
		"Mon 1-2 Europe/Berln":        "Europe/Berln is no day or time zone",
		"Mon 1-2 EST":                 "EST is no day or time zone",
		"Mon 1-2 Local":               "Local is no day or time zone",
		"Mon 1-2 UTC+15":              "is no day or time zone",
		"Mon 1-2 <@here>\x1b[2J":      `\x3c@here\x3e\x1b`,
		strings.Repeat("1-2;", 17):    "more than 16 windows",
		strings.Repeat("Mon,", 300):   "longer than 1024 bytes",
	} {
		if s, err := window.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %q, %v; want an error with %q", text, s, err, want)
		}
	}
}

func TestTheNextOpeningFollowsTheWallClock(t *testing.T) {
	const never = "0001-01-01T00:00:00Z"
	for _, c := range []struct {
		name, from, want string
		schedules        []string
	}{
		{"no window", "2026-03-02T12:00:00Z", "2026-03-02T12:00:00Z", nil},
		{"Friday's night runs into Saturday", "2026-03-07T05:59:59Z", "2026-03-07T05:59:59Z", []string{"Mon-Fri 22:00-06:00"}},
		{"the end is outside", "2026-03-07T06:00:00Z", "2026-03-09T22:00:00Z", []string{"Mon-Fri 22:00-06:00"}},
		{"a long weekend", "2026-03-08T12:00:00Z", "2026-03-08T12:00:00Z", []string{"Fri 22:00-Mon 06:00"}},
		{"summer time begins", "2026-03-28T12:00:00Z", "2026-03-29T07:00:00Z", []string{"09:00-10:00 Europe/Berlin"}},
		{"the start is skipped", "2026-03-28T12:00:00Z", "2026-03-29T01:00:00Z", []string{"02:30-04:00 Europe/Berlin"}},
		{"all is skipped", "2026-03-28T12:00:00Z", "2026-03-30T00:00:00Z", []string{"02:00-03:00 Europe/Berlin"}},
		{"an hour repeats", "2026-10-25T00:45:00Z", "2026-10-25T01:00:00Z", []string{"02:00-02:30 Europe/Berlin"}},
		{"a leap year ends", "2040-12-30T12:00:00Z", "2041-01-02T08:00:00Z", []string{"Wed 09:00-10:00 Europe/Berlin"}},
		{"two overlap", "2026-03-02T12:00:00Z", "2026-03-06T23:00:00Z", []string{"Mon-Fri 22:00-06:00", "Sat CET"}},
		{"two overlap in summer", "2026-11-01T00:00:00Z", "2027-03-28T07:00:00Z", []string{"07:00-08:00", "09:00-10:00 CET"}},
		{"two never overlap", "2026-03-02T12:00:00Z", never, []string{"09:00-10:00", "10:00-11:00"}},
	} {
		schedules := []window.Schedule{nil}
		for _, text := range c.schedules {
			schedules = append(schedules, parse(t, text))
		}
		from, _ := time.Parse(time.RFC3339, c.from)
		if at, ok := window.NextOpen(from, schedules...); at.Format(time.RFC3339) != c.want || ok != (c.want != never) {
			t.Errorf("%s: got %v, %v; want %s", c.name, at, ok, c.want)
		}
	}
}

// randomWindow returns the text of a window, and a plain second opinion on whether it is open.
func randomWindow(t *testing.T, r *rand.Rand) (string, func(time.Time) bool) {
	names := []string{"UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe", "America/Santiago"}
	zone, err := time.LoadLocation(names[r.IntN(len(names))])
	if err != nil {
		t.Fatal(err)
	}
	first, further, start := time.Weekday(r.IntN(7)), time.Weekday(r.IntN(7)), 15*r.IntN(96)
	end := (start + 15*(1+r.IntN(95))) % 1440
	opensOn := func(d time.Weekday) bool { return (d-first+14)%7 <= further }
	text := fmt.Sprintf("%s-%s %02d:%02d-%02d:%02d %s", first, (first+further)%7, start/60, start%60, end/60, end%60, zone)
	return text, func(at time.Time) bool {
		at = at.In(zone)
		minute := at.Hour()*60 + at.Minute()
		if start < end {
			return opensOn(at.Weekday()) && minute >= start && minute < end
		}
		return (opensOn(at.Weekday()) && minute >= start) || (opensOn(at.Weekday()-1) && minute < end)
	}
}

func TestRandomWindowsOpenWhenAWalkThroughTimeSaysSo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	clocksChange := []string{"2026-03-08", "2026-03-29", "2026-04-05", "2026-09-06", "2026-10-04", "2026-10-25", "2026-11-01"}
	for range 500 {
		textA, openA := randomWindow(t, r)
		textB, openB := randomWindow(t, r)
		textC, openC := randomWindow(t, r)
		either, third := parse(t, parse(t, textA+"\n"+textB).String()), parse(t, textC)
		from, _ := time.Parse(time.DateOnly, clocksChange[r.IntN(len(clocksChange))])
		from = from.Add(time.Duration(r.IntN(300)-250) * 15 * time.Minute)

		next, ok := window.NextOpen(from, either, third)
		for at := from; at.Sub(from) < 15*24*time.Hour; at = at.Add(15 * time.Minute) {
			want := openA(at) || openB(at)
			if either.Open(at) != want {
				t.Fatalf("%q at %v: want open = %v", either, at, want)
			}
			allOpen := want && openC(at)
			if allOpen != (ok && next.Equal(at)) {
				t.Fatalf("%q and %q from %v: got %v, %v, but at %v open is %v", either, third, from, next, ok, at, allOpen)
			}
			if allOpen {
				break
			}
		}
	}
}

func TestAnyTextGivesASafeErrorOrAScheduleThatOpens(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	words := strings.Split("Mon|fri|ſun|Sun |daily|-|-| | |,|;|9|22:00|06:00|24:00|00:00|1-2|pm|from|CET|+2|<|\x1b|\xff|\u202e", "|")
	for range 20000 {
		var text string
		for range 1 + r.IntN(7) {
			text += words[r.IntN(len(words))]
		}
		s, err := window.Parse(text)
		if err != nil {
			if strings.ContainsFunc(err.Error(), func(r rune) bool { return r == '<' || !unicode.IsPrint(r) }) {
				t.Fatalf("%q gave the unsafe error %q", text, err)
			}
			continue
		}
		if _, ok := window.NextOpen(time.Unix(1e9, 0), s); !ok || parse(t, s.String()).String() != s.String() {
			t.Fatalf("%q was read as %q, which never opens or is not read back", text, s)
		}
	}
}
