package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/kin/kin/visit"
)

// A segment is a part of the text of $expand: literal text, or a variable.
type segment struct {
	variable   string
	text       string // for a variable, its default
	hasDefault bool
}

// placeholder matches ${NAME} and ${NAME:-DEFAULT}.
const placeholder = `\$\{([A-Za-z_][A-Za-z0-9_]*)(:-(?:[^}$]|\$\$)*)?\}`

var (
	anyPlaceholder     = regexp.MustCompile(placeholder)
	leadingPlaceholder = regexp.MustCompile("^" + placeholder)

	// The text may be secret, so the error quotes none of it.
	errTemplate = errors.New("in $expand a dollar sign starts ${NAME} or ${NAME:-DEFAULT}, which do not nest; write $$ for the sign itself")
)

func parseTemplate(text string) (segments []segment, err error) {
	literal := func(s string) string { return strings.ReplaceAll(s, "$$", "$") }
	for i := 0; i < len(text); {
		if strings.HasPrefix(text[i:], "$$") {
			i += 2
			continue
		}
		if text[i] != '$' {
			i++
			continue
		}
		m := leadingPlaceholder.FindStringSubmatch(text[i:])
		if m == nil || len(segments) > visit.MaxTextValues {
			return nil, errTemplate
		}
		fallback, hasDefault := strings.CutPrefix(m[2], ":-")
		segments = append(segments, segment{text: literal(text[:i])}, segment{m[1], literal(fallback), hasDefault})
		text, i = text[i+len(m[0]):], 0
	}
	return append(segments, segment{text: literal(text)}), nil
}

// expandTemplate fills in the variables of text. If needed is true, one without
// a default may not be empty.
func (s *Source) expandTemplate(text string, needed bool) ([]byte, error) {
	segments, err := parseTemplate(text)
	var out []byte
	for _, seg := range segments {
		value, set := s.Env[seg.variable]
		switch {
		case seg.variable == "", seg.hasDefault && isBlank(value):
			value = []byte(seg.text)
		case !set:
			return nil, fmt.Errorf("environment variable %s is not set", brief(seg.variable))
		case needed && isBlank(value):
			return nil, fmt.Errorf("environment variable %[1]s is empty; write ${%[1]s:-} if it may be", brief(seg.variable))
		}
		out = append(out, value...)
	}
	return out, err
}

var errLiteralPlaceholder = errors.New(`${...} stays as it is in ordinary text; to fill it in from the environment, write {$expand: "..."}`)

// Hints returns what is allowed in d but may not be meant.
func (d *Document) Hints() Problems {
	r := report{files: d.files}
	var search func(n *visit.Node, path string)
	search = func(n *visit.Node, path string) {
		if strings.Contains(n.Text, "${") && anyPlaceholder.MatchString(n.Text) {
			r.add(at(n), path, "", errLiteralPlaceholder)
		}
		for i := range n.Items {
			search(&n.Items[i], path)
		}
		for i := range n.Members {
			if n.Members[i].Name != keyExpand {
				search(&n.Members[i].Value, path)
			}
		}
	}
	for i := range d.modules.Members {
		search(&d.modules.Members[i].Value, "/modules/"+brief(d.modules.Members[i].Name))
	}
	for i := range d.objects.Members {
		search(&d.objects.Members[i].Value, objectsPath+"/"+brief(d.objects.Members[i].Name))
	}
	return r.sorted()
}
