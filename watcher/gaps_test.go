package watcher

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestBrokenWatchCostsOneReadAMinuteAndOneWhenItIsMended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := make(chan time.Time, 1000)
		g := &gaps{reread: func() { reads <- time.Now() }}
		for range 150 {
			g.listed()
			g.opened()()
			time.Sleep(time.Second)
		}
		if len(reads) != 3 {
			t.Errorf("%d reads in two and a half minutes", len(reads))
		}
		for range 2 { // the second watch follows no gap
			closed := g.opened()
			time.Sleep(2 * soundAfter)
			closed()
		}
		if len(reads) != 4 {
			t.Errorf("%d reads once it is mended", len(reads))
		}
	})
}
