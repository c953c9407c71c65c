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
	if isTerminal(w) {
		return spin(w, w, doing)
	}
	return tellIfSlow(func() { fmt.Fprintf(w, "%s...\n", escape(doing)) })
}

func tellIfSlow(tell func()) (done func()) {
	return meanwhile(func(lasts func(time.Duration) bool) {
		if lasts(noticeDelay) {
			tell()
		}
	})
}

// spin draws a spinner on w, which leads to the terminal screen.
func spin(w, screen io.Writer, doing string) (done func()) {
	return meanwhile(func(lasts func(time.Duration) bool) {
		start, frames := time.Now(), []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		if !lasts(spinnerDelay) {
			return
		}
		for i := 0; i == 0 || lasts(spinnerFrame); i++ {
			line := fmt.Sprintf("%c %s (%.0fs)", frames[i%len(frames)], escape(doing), time.Since(start).Seconds())
			columns, _ := terminalSize(screen)
			fmt.Fprintf(w, "\r%s\x1b[K", shorten(line, columns-1)) // a line that wraps cannot be redrawn
		}
		fmt.Fprint(w, "\r\x1b[K")
	})
}

// meanwhile runs f on a goroutine, which done waits for. Lasts sleeps, and
// returns false as soon as done is called.
func meanwhile(f func(lasts func(time.Duration) bool)) (done func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		f(func(d time.Duration) bool {
			select {
			case <-stop:
				return false
			case <-time.After(d):
				return true
			}
		})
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
