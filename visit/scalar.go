package visit

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"time"
)

var errSyntax = strconv.ErrSyntax

func parseBool(s string, d Dialect) (value, ok bool) {
	if d == Person {
		s = strings.ToLower(s)
	}
	switch s {
	case "on", "yes", "true", "y":
		return true, true
	case "off", "no", "false", "n":
		return false, true
	}
	return false, false
}

// cSpace is what C's strtol, and so QEMU, skips before a number.
const cSpace = " \t\n\v\f\r"

// parseInteger fails with errSyntax or strconv.ErrRange.
func parseInteger(s string, d Dialect) (negative bool, magnitude uint64, err error) {
	if d == KeyValue {
		s = strings.TrimLeft(s, cSpace)
	}
	if s, negative = strings.CutPrefix(s, "-"); !negative {
		s = strings.TrimPrefix(s, "+")
	}
	base := 10
	switch {
	case d == Person:
		base = 0 // Go's syntax, but for a leading zero
		for len(s) > 1 && s[0] == '0' && (s[1] == '_' || isDigit(s[1])) {
			s = strings.TrimPrefix(s[1:], "_")
		}
	case d == KeyValue && isHex(s):
		s, base = s[2:], 16
	case d == KeyValue && strings.HasPrefix(s, "0"):
		base = 8
	}
	magnitude, err = strconv.ParseUint(s, base, 64)
	return negative, magnitude, errors.Unwrap(err)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isHex(s string) bool { return strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") }

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

// isNumber reports whether s is a number in JSON's syntax.
func isNumber(s string) bool {
	digits, s := cutDigits(strings.TrimPrefix(s, "-"))
	if len(digits) > 1 && digits[0] == '0' {
		return false
	}
	if digits != "" && strings.HasPrefix(s, ".") {
		digits, s = cutDigits(s[1:])
	}
	if digits != "" && len(s) > 1 && s[0]|0x20 == 'e' {
		if s = s[1:]; s[0] == '+' || s[0] == '-' {
			s = s[1:]
		}
		digits, s = cutDigits(s)
	}
	return digits != "" && s == ""
}

func parseFloat(s string) (float64, error) {
	f, err := strconv.ParseFloat(s, 64)
	if errors.Is(err, errSyntax) {
		return 0, errSyntax
	}
	if mantissa, _, _ := strings.Cut(strings.ToLower(s), "e"); err != nil ||
		f == 0 && isNumber(s) && strings.ContainsAny(mantissa, "123456789") {
		return 0, fmt.Errorf("%s is out of range for float64", quote(s))
	}
	if digits, rest := cutDigits(strings.TrimLeft(s, "+-0")); rest == "" && math.Abs(f) >= 1<<53 &&
		digits != strconv.FormatFloat(math.Abs(f), 'f', 0, 64) && digits != strconv.FormatFloat(math.Abs(f), 'f', -1, 64) {
		return 0, fmt.Errorf("float64 cannot hold the integer %s", quote(s))
	}
	return f, nil
}

// undotFloat turns YAML's .inf, -.inf and .nan into Go's spellings.
func undotFloat(s string) string {
	switch name := strings.ToLower(s); name {
	case ".inf", "+.inf", "-.inf", ".nan":
		return strings.Replace(name, ".", "", 1)
	}
	return s
}

// parseDays is time.ParseDuration, which may start with days of 24 hours: 1d12h.
func parseDays(s string) (time.Duration, error) {
	count, rest, found := strings.Cut(s, "d")
	if !found {
		return time.ParseDuration(s)
	}
	if len(count) > 32 || strings.Trim(count, "+-0123456789.") != "" || rest == "0" || strings.ContainsAny(rest, "+-") {
		return 0, errSyntax
	}
	// Days are as many hours, 24 times over, which leaves overflow to package time.
	unsigned := strings.TrimLeft(count, "+-")
	return time.ParseDuration(count + "h" + strings.Repeat(unsigned+"h", 23) + rest)
}

// A Size is a number of bytes, which people may type as 64M.
type Size uint64

const sizeUnits = "KMGTPE"

// String spells s exactly, in the largest power of 1024 that divides it: 64M.
func (s Size) String() string {
	power := bits.TrailingZeros64(uint64(s)) / 10
	if s == 0 || power == 0 {
		return strconv.FormatUint(uint64(s), 10)
	}
	return strconv.FormatUint(uint64(s)>>(10*power), 10) + sizeUnits[power-1:power]
}

func parseSize(text string, d Dialect) (Size, error) {
	n, err := parseBytes(strings.TrimPrefix(strings.TrimLeft(text, cSpace), "+"), d)
	switch err {
	case nil:
		return Size(n), nil
	case errSyntax:
		return 0, fmt.Errorf("expected a size such as 4096, 64K or 1.5G, got %s", quote(text))
	case strconv.ErrRange:
		return 0, fmt.Errorf("%s is out of range: expected less than 16E", quote(text))
	}
	return 0, fmt.Errorf("%s is %w", quote(text), err)
}

func parseBytes(s string, d Dialect) (uint64, error) {
	if isHex(s) {
		_, n, err := parseInteger(s, d)
		return n, err
	}
	if d == Person {
		s = strings.ReplaceAll(s, "_", "")
	}
	whole, s := cutDigits(s)
	fraction := ""
	if strings.HasPrefix(s, ".") {
		fraction, s = cutDigits(s[1:])
	}
	unit := sizeUnit(s, d)
	if unit == 0 || whole == "" && fraction == "" {
		return 0, errSyntax
	}
	if unit == 1 && strings.Trim(fraction, "0") != "" {
		return 0, errors.New("not a whole number of bytes")
	}
	// Long multiplication from the last digit, of twice the unit so as to round.
	var halves uint64
	for i := len(fraction) - 1; i >= 0; i-- {
		hi, lo := bits.Mul64(uint64(fraction[i]-'0'), 2*unit)
		lo, carry := bits.Add64(lo, halves, 0)
		halves, _ = bits.Div64(hi+carry, lo, 10)
	}
	part := (halves + 1) / 2
	n, err := strconv.ParseUint("0"+whole, 10, 64)
	if err != nil || n > (math.MaxUint64-part)/unit {
		return 0, strconv.ErrRange
	}
	return n*unit + part, nil
}

// sizeUnit returns the bytes in a unit, or 0.
func sizeUnit(s string, d Dialect) uint64 {
	if d == Person {
		s = strings.TrimSpace(s)
	}
	if s = strings.ToUpper(s); s == "" || s == "B" {
		return 1
	}
	power := strings.IndexByte(sizeUnits, s[0]) + 1
	switch rest := s[1:]; {
	case power == 0:
	case rest == "", d == Person && (rest == "I" || rest == "IB"):
		return 1 << (10 * power)
	case d == Person && rest == "B":
		return uint64(math.Pow10(3 * power))
	}
	return 0
}
