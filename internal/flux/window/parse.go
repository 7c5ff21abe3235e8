package window

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/values-watcher/values-watcher/internal/flux/text"
)

const (
	maxBytes   = 1024
	maxWindows = 16
	example    = "Mon-Fri 22:00-06:00 Europe/Berlin"
)

// The pieces that a window is made of. Each is matched at the start of what is left to read.
var (
	dayWord    = piece(`(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?s?\b[.:]?`)
	everyDay   = piece(`(?:daily\b|every ?day\b|\*):?`)
	weekdays   = piece(`weekdays?\b:?`)
	weekend    = piece(`weekends?\b:?`)
	through    = piece(`--?|(?:to|through|thru|until)\b`)
	and        = piece(`,(?: ?and\b)?|&|and\b`)
	from       = piece(`from\b`)
	timeOfDay  = piece(`(\d\d?)(?:[:.]?(\d\d)(?::00)?)?(?: ?([ap])\.?m\b\.?)?`)
	zoneWord   = piece(`\(?([a-z+][a-z0-9_/+:-]*)\)?`)
	lineBreaks = regexp.MustCompile(`[;\r\n]`)
)

// dayGroups has the words for several days. No two match the same text.
var dayGroups = map[*regexp.Regexp]days{everyDay: span(0, 6), weekdays: span(0, 4), weekend: span(5, 6)}

func piece(pattern string) *regexp.Regexp { return regexp.MustCompile(`^ ?(?i:` + pattern + `)`) }

// Parse reads windows that are separated by semicolons, commas or line breaks. Each has days, times and a zone,
// in that order. Without days it opens daily, without times it lasts all day, and without a zone it is in UTC.
// A window that crosses midnight belongs to the day on which it opens. The errors are safe to show.
func Parse(input string) (Schedule, error) {
	if len(input) > maxBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxBytes)
	}
	var schedule Schedule
	for _, line := range lineBreaks.Split(input, -1) {
		p := parser{rest: plain(line)}
		windows, err := p.line()
		if err != nil {
			return nil, err
		}
		schedule = append(schedule, windows...)
	}
	switch {
	case len(schedule) == 0:
		return nil, errors.New("it is empty; write a window such as " + example)
	case len(schedule) > maxWindows:
		return nil, fmt.Errorf("it has more than %d windows", maxWindows)
	}
	return schedule, nil
}

// plain undoes what editors and lists do to a line: other dashes and spaces, invisible marks, quotes and a bullet.
func plain(line string) string {
	line = strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Dash, r):
			return '-'
		case unicode.In(r, unicode.Cf, unicode.Quotation_Mark), r == '[', r == ']':
			return -1
		}
		return r
	}, strings.ReplaceAll(line, "..", "-"))
	return strings.TrimPrefix(strings.Join(strings.Fields(line), " "), "- ")
}

// A parser reads one line from left to right.
type parser struct{ rest string }

// take consumes the piece if it comes next, and returns its submatches.
func (p *parser) take(piece *regexp.Regexp) []string {
	match := piece.FindStringSubmatch(p.rest)
	if match != nil {
		p.rest = p.rest[len(match[0]):]
	}
	return match
}

func (p *parser) at(pieces ...*regexp.Regexp) bool {
	return slices.ContainsFunc(pieces, func(piece *regexp.Regexp) bool { return piece.MatchString(p.rest) })
}

func (p *parser) atDays() bool { return p.at(dayWord, everyDay, weekdays, weekend) }

func (p *parser) expected(what string) error {
	if p.rest == "" {
		return fmt.Errorf("%s is missing at the end; write a window such as %s", what, example)
	}
	return fmt.Errorf("expected %s at %s; write a window such as %s", what, quote(p.rest), example)
}

func quote(s string) string { return text.Name(text.Shorten(strings.TrimSpace(s), 40)) }

// line reads the windows of one line. Times without days of their own share those before them.
func (p *parser) line() ([]window, error) {
	var windows []window
	on, daysNamed, zoneLeftOut := span(0, 6), false, false
	for p.rest != "" {
		var err error
		switch {
		case p.atDays() && len(windows) > 0 && !daysNamed:
			return nil, errors.New("write the days before the times, as in " + example)
		case p.atDays():
			daysNamed = true
			on, err = p.days()
			if err != nil {
				return nil, err
			}
		case !p.at(timeOfDay, from):
			return nil, p.expected("a day or a time")
		}
		opened, err := p.times(on)
		if err != nil {
			return nil, err
		}
		zone, err := p.zone()
		switch {
		case err != nil:
			return nil, err
		case zone == nil:
			zone, zoneLeftOut = time.UTC, true
		case zoneLeftOut && zone != time.UTC:
			return nil, fmt.Errorf("it is unclear whether %s also goes for the windows before it; give each its zone", zone)
		}
		for _, w := range opened {
			w.zone = zone
			windows = append(windows, w)
		}
		p.take(and)
	}
	return windows, nil
}

// span returns the days from first to last, which may run over the end of the week.
func span(first, last int) (d days) {
	for i := range (last-first+7)%7 + 1 {
		d[(first+i)%7] = true
	}
	return d
}

// days reads a list of days and ranges of days.
func (p *parser) days() (days, error) {
	var all days
	for p.atDays() {
		more, err := p.dayRange()
		if err != nil {
			return all, err
		}
		for i := range all {
			all[i] = all[i] || more[i]
		}
		p.take(and)
	}
	return all, nil
}

// dayRange reads one day, a range of days, or a word for several. One of those must come next.
func (p *parser) dayRange() (days, error) {
	for word, named := range dayGroups {
		if p.at(word) {
			p.take(word)
			return named, nil
		}
	}
	first := p.day()
	if !p.at(through) {
		return span(first, first), nil
	}
	p.take(through)
	if !p.at(dayWord) {
		return days{}, p.expected("a day")
	}
	return span(first, p.day()), nil
}

// day reads the name of a day, which must come next.
func (p *parser) day() int {
	word := []rune(strings.TrimSpace(p.take(dayWord)[0]))
	return slices.IndexFunc(dayNames[:], func(name string) bool { return strings.EqualFold(name[:3], string(word[:3])) })
}

// times reads a list of ranges of time, and returns a window for each. With none, the window lasts all day.
func (p *parser) times(on days) ([]window, error) {
	if !p.at(timeOfDay, from) {
		return []window{{days: on, length: day}}, nil
	}
	var windows []window
	for p.at(timeOfDay, from) {
		p.take(from)
		w, err := p.timeRange(on)
		if err != nil {
			return nil, err
		}
		windows = append(windows, w)
		p.take(and)
	}
	return windows, nil
}

// timeRange reads "22:00-06:00", or a range that names its last day, such as "22:00-Mon 06:00".
func (p *parser) timeRange(on days) (window, error) {
	before := p.rest
	start, err := p.time()
	if err != nil {
		return window{}, err
	}
	if !p.at(through) {
		return window{}, p.expected("a dash and the time at which the window closes")
	}
	p.take(through)
	lastDay := -1
	if p.at(dayWord) {
		lastDay = p.day()
	}
	end, err := p.time()
	if err != nil {
		return window{}, err
	}
	typed := quote(strings.TrimSuffix(before, p.rest))

	w := window{days: on, start: start.sinceMidnight, length: end.sinceMidnight - start.sinceMidnight}
	switch {
	case w.start == day:
		return w, fmt.Errorf("%s opens at 24:00; write 00:00 of the next day", typed)
	case lastDay >= 0:
		firstDay := slices.Index(on[:], true)
		if on != span(firstDay, firstDay) {
			return w, fmt.Errorf("%s closes on a named day, so it must open on one day only", typed)
		}
		w.length = (w.length + time.Duration(lastDay-firstDay)*day + week) % week
	case mayMeanAfternoon(start, end):
		return w, fmt.Errorf("%s can be read in two ways; use the 24-hour clock, as in 09:00-17:00", typed)
	case w.length < 0, end.sinceMidnight == 0:
		w.length += day
	}
	if w.length == 0 {
		return w, fmt.Errorf("%s closes when it opens; for a whole day, write 00:00-24:00", typed)
	}
	return w, nil
}

// A typedTime is a time of day, with what its spelling tells about the clock that was meant.
type typedTime struct {
	sinceMidnight time.Duration
	amOrPM        bool
	eitherClock   bool // It would be written in the same way on a 12-hour clock, as 5:00 is and 05:00 is not.
}

// mayMeanAfternoon reports whether a range such as "9-5" or "1-3pm" may have been meant on a 12-hour clock.
func mayMeanAfternoon(start, end typedTime) bool {
	if start.amOrPM != end.amOrPM {
		return start.eitherClock || end.eitherClock
	}
	opensByNoon, closesBeforeTen := start.sinceMidnight < 13*time.Hour, end.sinceMidnight < 10*time.Hour
	looksLikeWorkingDay := opensByNoon && closesBeforeTen && end.sinceMidnight < start.sinceMidnight
	return looksLikeWorkingDay && end.eitherClock
}

func (p *parser) time() (typedTime, error) {
	match := p.take(timeOfDay)
	if match == nil {
		return typedTime{}, p.expected("a time")
	}
	// The pattern admits only digits, and minutes that are left out count as 0.
	hour, _ := strconv.Atoi(match[1])
	minute, _ := strconv.Atoi(match[2])
	t := typedTime{amOrPM: match[3] != ""}
	onTwelveHourClock := hour >= 1 && hour <= 12
	t.eitherClock = onTwelveHourClock && !t.amOrPM && match[1][0] != '0'
	if t.amOrPM {
		hour %= 12
	}
	if strings.EqualFold(match[3], "p") {
		hour += 12
	}
	t.sinceMidnight = time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute
	noSuchHour := t.sinceMidnight > day || t.amOrPM && !onTwelveHourClock
	if minute > 59 || noSuchHour {
		return t, fmt.Errorf("%s is no time of day", quote(match[0]))
	}
	return t, nil
}

// zone reads a time zone, or returns nil if none comes next.
func (p *parser) zone() (*time.Location, error) {
	if p.atDays() || !p.at(zoneWord) {
		return nil, nil
	}
	return loadZone(p.take(zoneWord)[1])
}
