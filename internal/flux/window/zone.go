package window

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // The image has no files of time zones.
)

var (
	offsetZone = regexp.MustCompile(`^(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?$`)
	placeZone  = regexp.MustCompile(`^[A-Za-z]+(/[A-Za-z0-9_+-]+)+$`)
	letters    = regexp.MustCompile(`[A-Za-z]+`)

	// zones holds each zone that was loaded, by its name, so that all releases share its few kilobytes.
	zones sync.Map
)

// loadZone accepts UTC, an offset from it, or a name from the time zone database. Of the abbreviations it accepts
// only those that follow summer time, since somebody who writes EST rarely means the same offset in July.
func loadZone(name string) (*time.Location, error) {
	upper := strings.ToUpper(name)
	var spellings []string
	switch {
	case upper == "UTC", upper == "GMT", upper == "Z":
		return time.UTC, nil
	case offsetZone.MatchString(upper):
		return fixedZone(offsetZone.FindStringSubmatch(upper)), nil
	case upper == "CET", upper == "EET", upper == "WET":
		spellings = []string{upper}
	case placeZone.MatchString(name):
		spellings = []string{name, letters.ReplaceAllStringFunc(name, capitalize)}
	}
	for _, spelling := range spellings {
		if zone, ok := zones.Load(spelling); ok {
			return zone.(*time.Location), nil
		}
		if zone, err := time.LoadLocation(spelling); err == nil {
			zones.Store(spelling, zone)
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%s is no day or time zone; write a zone as Europe/Berlin, America/New_York or UTC+02:00", quote(name))
}

func capitalize(word string) string { return strings.ToUpper(word[:1]) + strings.ToLower(word[1:]) }

// fixedZone makes a zone from the submatches of offsetZone.
func fixedZone(match []string) *time.Location {
	hours, _ := strconv.Atoi(match[2])
	minutes, _ := strconv.Atoi(match[3])
	seconds := hours*3600 + minutes*60
	if match[1] == "-" {
		seconds = -seconds
	}
	return time.FixedZone(fmt.Sprintf("UTC%s%02d:%02d", match[1], hours, minutes), seconds)
}
