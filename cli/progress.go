package cli

import (
	"fmt"
	"io"
	"time"
)

const (
	spinnerDelay = 300 * time.Millisecond
	spinnerFrame = 100 * time.Millisecond
	noticeDelay  = 3 * time.Second
)

// progress tells w what is going on, if it takes long: by a spinner on a
// terminal, and by one line elsewhere. Call done once, before printing again.
func progress(w io.Writer, doing string) (done func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	lasts := func(d time.Duration) bool {
		select {
		case <-stop:
			return false
		case <-time.After(d):
			return true
		}
	}
	go func() {
		defer close(stopped)
		if !isTerminal(w) {
			if lasts(noticeDelay) {
				fmt.Fprintf(w, "%s...\n", escape(doing))
			}
			return
		}
		start, frames := time.Now(), []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		if !lasts(spinnerDelay) {
			return
		}
		for i := 0; i == 0 || lasts(spinnerFrame); i++ {
			line := fmt.Sprintf("%c %s (%.0fs)", frames[i%len(frames)], escape(doing), time.Since(start).Seconds())
			columns, _ := terminalSize(w)
			fmt.Fprintf(w, "\r%s\x1b[K", shorten(line, columns-1)) // a line that wraps cannot be redrawn
		}
		fmt.Fprint(w, "\r\x1b[K")
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

// shorten cuts s to width characters. A width below 1 is no limit.
func shorten(s string, width int) string {
	if width > 0 && len(s) > width {
		if runes := []rune(s); len(runes) > width {
			return string(runes[:width-1]) + "…"
		}
	}
	return s
}
