package harness

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

func (w *World) get(addr, path string) (body string, err error) {
	request, err := http.NewRequestWithContext(w.T.Context(), http.MethodGet, "http://"+addr+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	return string(read), errors.Join(err, Unless(response.StatusCode == http.StatusOK, "%s: %d %s", path, response.StatusCode, read))
}

func (w *World) scrape(addr string) string {
	w.T.Helper()
	body, err := w.get(addr, "/metrics")
	w.Must(err)
	return body
}

// Metric sums the series at an address that have this name and these labels,
// each written name=value. The prefix values_watcher_ is left out.
func (w *World) Metric(addr, name string, labels ...string) (sum float64) {
	w.T.Helper()
	for line := range strings.Lines(w.scrape(addr)) {
		series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		metric, rest, _ := strings.Cut(strings.TrimSuffix(series, "}"), "{")
		if strings.TrimPrefix(metric, "values_watcher_") != name {
			continue
		}
		has := strings.Split(strings.ReplaceAll(rest, `"`, ""), ",")
		if !slices.ContainsFunc(labels, func(label string) bool { return !slices.Contains(has, label) }) {
			n, err := strconv.ParseFloat(value, 64)
			w.Must(err)
			sum += n
		}
	}
	return sum
}
