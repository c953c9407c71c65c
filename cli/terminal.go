package cli

import (
	"io"
	"os"

	"golang.org/x/term"

	"github.com/kin/kin/internal/plaintext"
)

// A style is the parameter of an ANSI escape sequence.
type style string

const (
	plain   style = ""
	bold    style = "1"
	faint   style = "2"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
	magenta style = "35"
	cyan    style = "36"
)

// A palette colours text for one stream, or leaves it plain.
type palette struct{ colour bool }

func paletteFor(w io.Writer) palette {
	return palette{os.Getenv("NO_COLOR") == "" && isTerminal(w)}
}

// paint returns s escaped, and in that style if the stream takes colour.
func (p palette) paint(st style, s string) string {
	if s = escape(s); !p.colour || st == plain || s == "" {
		return s
	}
	return "\x1b[" + string(st) + "m" + s + "\x1b[0m"
}

// isTerminal reports whether w is a terminal that obeys escape sequences.
func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(f.Fd())) && enableEscapes(f)
}

// terminalSize returns the size of w, or zeros if it is not a terminal.
func terminalSize(w io.Writer) (columns, rows int) {
	if f, ok := w.(*os.File); ok {
		columns, rows, _ = term.GetSize(int(f.Fd()))
	}
	return max(columns, 0), max(rows, 0)
}

func escape(s string) string      { return plaintext.Escape(s) }
func escapeLines(s string) string { return plaintext.EscapeLines(s) }
