package metrics

import (
	"bufio"
	"io"
	"math"
	"strconv"
	"strings"
)

// ContentType is the media type of what [Write] writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

var (
	helpEscaper  = strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	labelEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, `"`, `\"`)
)

// Write writes families in Prometheus's text format, leaving out the empty ones.
func Write(w io.Writer, families ...Family) error {
	out := bufio.NewWriterSize(w, 32<<10)
	for _, f := range families {
		if len(f.Samples) == 0 {
			continue
		}
		help := helpEscaper.Replace(strings.ToValidUTF8(f.Help, "?"))
		out.WriteString("# HELP " + f.Name + " " + help + "\n# TYPE " + f.Name + " " + string(f.Kind) + "\n")
		for _, s := range f.Samples {
			if _, err := out.Write(s.appendLine(out.AvailableBuffer(), f.Name)); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

func (s Sample) appendLine(b []byte, name string) []byte {
	b = append(b, name...)
	separator := byte('{')
	for _, l := range s.Labels {
		b = append(append(append(b, separator), l.Name...), '=', '"')
		b = append(append(b, labelEscaper.Replace(strings.ToValidUTF8(l.Value, "?"))...), '"')
		separator = ','
	}
	if len(s.Labels) > 0 {
		b = append(b, '}')
	}
	format := byte('g')
	if size := math.Abs(s.Value); size >= 1 && size < 1e21 { // so that a count reads as one
		format = 'f'
	}
	return append(strconv.AppendFloat(append(b, ' '), s.Value, format, -1, 64), '\n')
}
