package cli

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// A page is buffered output for people. Flush reports the first write error.
type page struct {
	*bufio.Writer
	palette
	stream  io.Writer // behind the buffer
	columns int       // of the terminal, or 0
}

func newPage(cmd *cobra.Command) *page {
	w := cmd.OutOrStdout()
	columns, _ := terminalSize(w)
	return &page{bufio.NewWriterSize(w, 64<<10), paletteFor(w), w, columns}
}

// A span is unescaped text in one style.
type span struct {
	style style
	text  string
}

// line prints spans side by side.
func (p *page) line(spans ...span) {
	for _, s := range spans {
		p.WriteString(p.paint(s.style, s.text))
	}
	p.WriteByte('\n')
}

// maxColumn keeps one long cell from widening every row of a table.
const maxColumn = 48

func width(s string) int { return utf8.RuneCountInString(escape(s)) }

// table prints rows in aligned columns. The last cell of a row takes no part in
// the alignment, and columns that are empty throughout take no room.
func (p *page) table(indent string, rows [][]span) {
	var widths []int
	for i, row := range rows {
		for len(row) > 0 && row[len(row)-1].text == "" {
			row = row[:len(row)-1]
		}
		rows[i] = row
		for len(widths) < len(row) {
			widths = append(widths, 0)
		}
		for j := range len(row) - 1 {
			widths[j] = max(widths[j], min(width(row[j].text), maxColumn))
		}
	}
	for _, row := range rows {
		spans := []span{{plain, indent}}
		for j, cell := range row {
			if spans = append(spans, cell); j < len(row)-1 && widths[j] > 0 {
				spans = append(spans, span{plain, strings.Repeat(" ", max(widths[j]-width(cell.text), 0)+2)})
			}
		}
		p.line(spans...)
	}
}

// branch returns the lines that lead to a node of a drawn tree, and those that
// pass by it to its children.
func branch(indent string, last bool) (lead, below string) {
	if last {
		return indent + "└─ ", indent + "   "
	}
	return indent + "├─ ", indent + "│  "
}

// show spells a property's value for a listing.
func (p *property) show() span {
	switch {
	case p.value == nil && p.unreadable == visit.ErrSecret.Error():
		return span{yellow, "<secret>"}
	case p.value == nil && p.unreadable != "":
		return span{red, "<unreadable: " + p.unreadable + ">"}
	case p.value == nil:
		return span{yellow, "<secret or unreadable>"}
	case qom.RefersTo("link", p.label):
		if targets := p.targets(); targets != nil {
			return span{magenta, "→ " + strings.Join(targets, ", ")}
		}
		return span{faint, "→ none"}
	case qom.RefersTo("child", p.label) && p.value.Text != "":
		return span{magenta, p.value.Text}
	case p.label == "duration":
		return span{green, p.value.Text}
	case p.label == "size":
		if size, err := strconv.ParseUint(p.value.Text, 10, 64); err == nil {
			return span{green, visit.Size(size).String()}
		}
	}
	return span{green, compactJSON(p.value)}
}

// compactJSON cannot fail for a node that was parsed from JSON.
func compactJSON(n *visit.Node) string {
	data, _ := jsonvisit.Append(nil, n)
	return escapeJSON(string(data))
}

func quoteJSON(s string) string {
	return compactJSON(&visit.Node{Kind: visit.NodeString, Text: strings.ToValidUTF8(s, "\uFFFD")})
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
