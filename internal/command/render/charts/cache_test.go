package charts

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	"helm.sh/helm/v4/pkg/chart/loader/archive"

	"github.com/values-watcher/values-watcher/internal/flux/gitops"
)

var (
	alice   = access{user: "alice", password: "canary-password"}
	longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
)

// site plays a Helm repository, a registry and source-controller, for a user who has a cache.
type site struct {
	*httptest.Server
	t        *testing.T
	cacheDir string

	mu    sync.Mutex
	files map[string][]byte
	// modified is the Last-Modified of every file, or zero for none. The server's clock stands an hour after longAgo.
	modified time.Time
	// etag makes a file's ETag, unless it is nil.
	etag func([]byte) string
	// status answers every request, unless it is 0.
	status int
	// sent has the last part of the path of each file that was sent in full.
	sent []string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, cacheDir: filepath.Join(t.TempDir(), "cache"), files: map[string][]byte{}}
	s.etag = func(body []byte) string { return digest.FromBytes(body).Encoded() }
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	s.publish("1.0.0", "a")
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, found := s.files[r.URL.Path]
	answer := httptest.NewRecorder()
	switch {
	case s.status != 0:
		answer.WriteHeader(s.status)
	case !found:
		answer.WriteHeader(http.StatusNotFound)
	default:
		if s.etag != nil {
			answer.Header().Set("ETag", `"`+s.etag(body)+`"`)
		}
		http.ServeContent(answer, r, "", s.modified, bytes.NewReader(body))
	}
	if answer.Body.Len() > 0 {
		s.sent = append(s.sent, filepath.Base(r.URL.Path))
	}
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	w.Header().Set("Date", longAgo.Add(time.Hour).Format(http.TimeFormat))
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (s *site) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func archiveOf(name, content string) Archive {
	packed, _ := pack("app/", []*archive.BufferedFile{{Name: name, Data: []byte(content)}}) // a buffer does not fail
	return packed
}

// publish makes a chart the only one that is served, in every role.
func (s *site) publish(version, content string) {
	chart := archiveOf(chartFile, content)
	s.change(func() {
		clear(s.files)
		s.files["/index.yaml"] = fmt.Appendf(nil, "entries: {app: [{version: %s, digest: %s, urls: ['app-%[1]s.tgz?token=canary']}]}", version, chart.Digest.Encoded())
		s.files["/app-"+version+".tgz"] = chart.Data
		s.files["/v2/app/manifests/1.0.0"] = fmt.Appendf(nil, `{"layers": [{"mediaType": %q, "digest": %q, "size": %d}]}`, chartLayer, chart.Digest, len(chart.Data))
		s.files["/v2/app/blobs/"+chart.Digest.String()] = chart.Data
		s.files["/artifact"] = chart.Data
	})
}

// way is how a run gets a chart.
type way func(*site, *Finder) (Archive, error)

func byIndex(s *site, f *Finder) (Archive, error) {
	return f.fromRepository(s.t.Context(), gitops.SourceSpec{URL: s.URL}, alice, "app", "")
}

func byTag(s *site, f *Finder) (Archive, error) {
	registry := gitops.SourceSpec{URL: strings.Replace(s.URL, "http", "oci", 1), Type: "oci", Insecure: true}
	return f.fromRepository(s.t.Context(), registry, alice, "app", "1.0.0")
}

func byArtifact(s *site, f *Finder) (Archive, error) {
	return f.artifact(s.t.Context(), s.artifact(), maxChart, f.cache())
}

func (s *site) artifact() (a *gitops.Artifact) {
	s.change(func() {
		a = &gitops.Artifact{URL: s.URL + "/artifact", Digest: digest.FromBytes(s.files["/artifact"]).String()}
	})
	return a
}

func inEveryWay(t *testing.T, test func(*site, way)) {
	for name, get := range map[string]way{"repository": byIndex, "registry": byTag, "source-controller": byArtifact} {
		t.Run(name, func(t *testing.T) { test(newSite(t), get) })
	}
}

// run gets a chart with the cache, and returns the files that were sent for that. The result must be that of a run with no cache.
func (s *site) run(get way) (sent string) {
	s.t.Helper()
	want, wantErr := get(s, &Finder{})
	s.change(func() { s.sent = nil })
	got, err := get(s, &Finder{CacheDir: s.cacheDir})
	if !bytes.Equal(got.Data, want.Data) || got.Digest != want.Digest || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		s.t.Errorf("with the cache: %q, %v; without: %q, %v", got.Digest, err, want.Digest, wantErr)
	}
	s.change(func() { sent = strings.Join(s.sent, " ") })
	return sent
}

// warm fills the cache.
func (s *site) warm(get way) {
	s.t.Helper()
	if _, err := get(s, &Finder{CacheDir: s.cacheDir}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) expectNoDownload(get way) {
	s.t.Helper()
	const manifest = "1.0.0"
	if sent := s.run(get); sent != "" && sent != manifest {
		s.t.Errorf("it fetched %s again", sent)
	}
}

func (s *site) kept() []string {
	paths, _ := filepath.Glob(filepath.Join(s.cacheDir, "*", "*"))
	return paths
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func TestASecondRunFetchesNothingThatHasNotChanged(t *testing.T) {
	inEveryWay(t, func(s *site, get way) {
		s.warm(get)
		s.expectNoDownload(get)
	})
}

func TestAChartThatWasReplacedIsFetchedOnce(t *testing.T) {
	inEveryWay(t, func(s *site, get way) {
		s.warm(get)
		s.publish("1.0.0", "b")
		s.run(get)
		s.expectNoDownload(get)
	})
}

func TestANewVersionInTheIndexIsSeen(t *testing.T) {
	s := newSite(t)
	s.warm(byIndex)
	s.publish("2.0.0", "b")
	s.run(byIndex)
}

func TestAnArchiveIsKnownByItsDigestThoughItsServerHasNoValidators(t *testing.T) {
	s := newSite(t)
	s.change(func() { s.etag = nil })
	s.warm(byIndex)
	if sent := s.run(byIndex); sent != "index.yaml" {
		t.Errorf("it fetched %q", sent)
	}
}

func TestAnArchiveThatTheIndexHasNoDigestForIsConfirmedByItsServer(t *testing.T) {
	s := newSite(t)
	s.change(func() { s.files["/index.yaml"] = []byte("entries: {app: [{version: 1.0.0, urls: [app-1.0.0.tgz]}]}") })
	s.warm(byIndex)
	s.expectNoDownload(byIndex)
	s.change(func() { s.files["/app-1.0.0.tgz"] = archiveOf(chartFile, "b").Data })
	if sent := s.run(byIndex); sent != "app-1.0.0.tgz" {
		t.Errorf("it fetched %q", sent)
	}
}

func TestTheCacheDoesNotAnswerForARepositoryThatFails(t *testing.T) {
	s := newSite(t)
	s.warm(byIndex)
	s.warm(byTag)
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusServiceUnavailable} {
		s.change(func() { s.status = status })
		s.run(byIndex)
		s.run(byTag)
	}
}

func TestAServerWithOnlyLastModifiedNeedNotSendAFileAgain(t *testing.T) {
	s := newSite(t)
	s.change(func() { s.etag, s.modified = nil, longAgo })
	s.warm(byIndex)
	s.expectNoDownload(byIndex)
}

func TestAChangeIsSeenThoughTheServersValidatorsHideIt(t *testing.T) {
	now := longAgo.Add(time.Hour)
	for name, c := range map[string]struct {
		etag          func([]byte) string
		before, after time.Time
	}{
		"it has none":                   {},
		"two changes in one second":     {before: now, after: now},
		"an ETag that is made of times": {before: now, after: now, etag: func([]byte) string { return "time-size" }},
		"an older file is put back":     {before: longAgo, after: longAgo.Add(-time.Hour)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.change(func() { s.etag, s.modified = c.etag, c.before })
			s.warm(byIndex)
			s.publish("1.0.0", "b")
			s.change(func() { s.modified = c.after })
			s.run(byIndex)
		})
	}
}

func TestAnIndexThatMayHaveBeenCutShortIsNotKept(t *testing.T) {
	s := newSite(t)
	cutShort := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", `"whole"`)
		w.Header().Set("Transfer-Encoding", "identity") // the body ends with the connection
		_, _ = w.Write([]byte("entries: {}"))
	}))
	defer cutShort.Close()
	_, err := (&Finder{CacheDir: s.cacheDir}).fromRepository(t.Context(), gitops.SourceSpec{URL: cutShort.URL}, alice, "app", "")
	if !strings.Contains(fmt.Sprint(err), "it has no chart app") || len(s.kept()) > 0 {
		t.Errorf("%v, and it keeps %v", err, s.kept())
	}
}

func TestWhatOneLoginHasFetchedDoesNotAnswerForAnother(t *testing.T) {
	s := newSite(t)
	s.warm(byIndex)
	sent := s.run(func(s *site, f *Finder) (Archive, error) {
		return f.fromRepository(t.Context(), gitops.SourceSpec{URL: s.URL}, access{user: alice.user, password: "other"}, "app", "")
	})
	if sent != "index.yaml app-1.0.0.tgz" {
		t.Errorf("it fetched only %q", sent)
	}
}

func TestARegistryDoesNotGetAnothersChartByNamingItsDigest(t *testing.T) {
	private := newSite(t)
	private.warm(byTag)
	t.Run("another", func(t *testing.T) {
		s := newSite(t)
		s.cacheDir = private.cacheDir
		chart := archiveOf(chartFile, "a")
		s.change(func() { s.files["/v2/app/blobs/"+chart.Digest.String()] = make([]byte, len(chart.Data)) })
		s.run(byTag)
	})
}

func TestADamagedCacheIsMended(t *testing.T) {
	inEveryWay(t, func(s *site, get way) {
		s.warm(get)
		for _, path := range s.kept() {
			whole, err := os.ReadFile(path)
			s.must(err)
			flipped := bytes.Clone(whole)
			flipped[len(flipped)/2]++
			for _, damaged := range [][]byte{nil, whole[:len(whole)/2], flipped} {
				s.must(os.WriteFile(path, damaged, 0o600))
				s.run(get)
				s.expectNoDownload(get)
			}
		}
	})
}

func TestACacheThatCannotBeUsedFailsNoRun(t *testing.T) {
	inEveryWay(t, func(s *site, get way) {
		s.warm(get)
		before := s.kept()
		for _, path := range before { // unlike a file's mode, a folder in its place also stops root
			s.must(os.Remove(path))
			s.must(os.Mkdir(path, 0o700))
		}
		if s.run(get); len(s.kept()) != len(before) {
			s.t.Errorf("it has left files behind: %v", s.kept())
		}
		s.must(os.RemoveAll(s.cacheDir))
		s.must(os.WriteFile(s.cacheDir, nil, 0o600))
		s.run(get)
	})
}

func TestRunsAtTheSameTimeShareACache(t *testing.T) {
	inEveryWay(t, func(s *site, get way) {
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { s.run(get) })
		}
		all.Wait()
		s.expectNoDownload(get)
	})
}

func TestTheCacheIsPrivateAndShowsNoAddressOrLogin(t *testing.T) {
	inEveryWay(t, func(s *site, get way) {
		s.warm(get)
		s.must(filepath.Walk(s.cacheDir, func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			content, _ := os.ReadFile(path) //nolint:gosec // nothing else writes to the folder
			for _, secret := range []string{"canary", "alice", "127.0.0.1"} {
				if strings.Contains(info.Name()+string(content), secret) {
					s.t.Errorf("%s shows %s", path, secret)
				}
			}
			if info.Mode().Perm()&0o077 != 0 {
				s.t.Errorf("%s has the mode %s", path, info.Mode())
			}
			return nil
		}))
	})
}

func TestAnArtifactThatMayHoldSecretsIsNotKept(t *testing.T) {
	s := newSite(t)
	_, err := (&Finder{CacheDir: s.cacheDir}).unpack(t.Context(), s.artifact()) // a GitRepository that has a chart
	s.must(err)
	s.change(func() { s.files["/artifact"] = archiveOf("secret.yaml", "kind: Secret").Data })
	if s.warm(byArtifact); len(s.kept()) > 0 {
		t.Errorf("it keeps %v", s.kept())
	}
}

func TestWhatNoRunHasUsedForAMonthIsRemoved(t *testing.T) {
	s := newSite(t)
	passDays := func(days int) {
		for _, path := range s.kept() {
			info, err := os.Stat(path)
			s.must(err)
			s.must(os.Chtimes(path, time.Time{}, info.ModTime().AddDate(0, 0, -days)))
		}
	}
	s.warm(byIndex)
	inUse := len(s.kept())
	s.publish("2.0.0", "b")
	s.warm(byIndex)
	for range 2 {
		passDays(20)
		s.expectNoDownload(byIndex)
	}
	if len(s.kept()) != inUse {
		t.Errorf("want %d files, got %v", inUse, s.kept())
	}
}
