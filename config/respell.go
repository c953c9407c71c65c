package config

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/kin/kin/visit"
)

// respell returns a scalar as package visit reads it into p, and reports
// whether that differs from n. Documents are more lenient than QMP because
// generators write them, and because a schema must judge YAML and JSON alike:
// to a validator, unquoted 404 is a number and unquoted on is a string.
func (p part) respell(n *visit.Node) (out visit.Node, changed bool) {
	out = *n
	switch p.kind() {
	case visit.KindInt, visit.KindUint, visit.KindSize:
		if n.Kind == visit.NodeNumber || n.Kind == visit.NodeText {
			out.Text = wholeNumber(n.Text)
		}
	case visit.KindBool:
		if n.Kind == visit.NodeString {
			out.Kind = visit.NodeText
		}
	case visit.KindString, visit.KindEnum, visit.KindText:
		switch n.Kind {
		case visit.NodeNumber:
			out.Kind = visit.NodeText
		case visit.NodeBool:
			out.Kind, out.Text, out.Bool = visit.NodeText, strconv.FormatBool(n.Bool), false
		}
	}
	return out, out.Kind != n.Kind || out.Text != n.Text
}

// wholeNumber returns a number such as 200.0 or 1e+06 in digits alone, if it is
// exactly a whole number. It returns any other text as it is.
func wholeNumber(text string) string {
	const longest = 400
	s := strings.TrimSpace(text)
	if !strings.ContainsAny(s, ".eE") || len(s) > longest || strings.Trim(s, "0123456789.eE+-") != "" {
		return text
	}
	// A float tells cheaply whether the exponent is one to compute with.
	f, err := strconv.ParseFloat(s, 64)
	mantissa, _, _ := strings.Cut(strings.ToLower(s), "e")
	switch {
	case err != nil, math.Abs(f) > 1<<65:
		return text
	case !strings.ContainsAny(mantissa, "123456789"):
		return "0"
	case math.Abs(f) < 1:
		return text
	}
	if exact, ok := new(big.Rat).SetString(s); ok && exact.IsInt() {
		return exact.Num().String()
	}
	return text
}

// respellAll respells the scalars of n in place.
func (p part) respellAll(n *visit.Node) {
	*n, _ = p.respell(n)
	for i := range n.Items {
		p.within("").respellAll(&n.Items[i])
	}
	for i := range n.Members {
		p.within(n.Members[i].Name).respellAll(&n.Members[i].Value)
	}
}
