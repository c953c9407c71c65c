package objctype

import (
	"math"
	"strings"
)

// The functions in this file find the tokens of an encoding, for both the
// parser and Sizeof. Each takes the offset at which its token starts and
// returns the offset after it or, if !ok, the offset of the fault.

// at returns s[i], or 0 past the end. No valid encoding holds a 0.
func at(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

// Classes of bytes.
const (
	qualifierByte = 1 << iota
	tagByte       // may be in a tag, outside its template arguments
	templateByte  // means nothing special inside template arguments
	textByte      // may be between double quotes
	nameByte      // may be in the name of a class or protocol
)

var byteClass = func() (m [256]uint8) {
	for c := ' '; c < 256; c++ {
		m[c] = tagByte | templateByte | textByte | nameByte
	}
	m[0x7f] = 0
	exclude := func(class uint8, bytes string) {
		for _, c := range bytes {
			m[c] &^= class
		}
	}
	exclude(tagByte, `"=<>(){}[]`)
	exclude(templateByte, `'<>(){}`)
	exclude(textByte, `"`)
	exclude(nameByte, `"<>`)
	for c := range qualifierWords {
		m[c] |= qualifierByte
	}
	return m
}()

var qualifierWords = map[byte]string{
	'r': "const", 'n': "in", 'N': "inout", 'o': "out", 'O': "bycopy", 'R': "byref", 'V': "oneway",
}

// skip passes over the bytes of a class.
func skip(s string, i int, class uint8) int {
	for uint(i) < uint(len(s)) && byteClass[s[i]]&class != 0 {
		i++
	}
	return i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// scanNumber reads a decimal number. It refuses leading zeros, which no
// compiler writes and which would not print back.
func scanNumber(s string, i int) (n uint64, end int, ok bool) {
	for end = i; isDigit(at(s, end)); end++ {
		digit := uint64(s[end] - '0')
		if n > (math.MaxUint64-digit)/10 {
			return 0, i, false
		}
		n = n*10 + digit
	}
	if end == i || s[i] == '0' && end > i+1 {
		return 0, i, false
	}
	return n, end, true
}

// scanQuoted reads a string whose opening quote is at i.
func scanQuoted(s string, i int) (end int, ok bool) {
	if end = skip(s, i+1, textByte); at(s, end) != '"' {
		return end, false
	}
	return end + 1, true
}

// scanTag reads the name of a struct or union, with any C++ template arguments.
func scanTag(s string, i int) (end int, ok bool) {
	end = skip(s, i, tagByte)
	if end > i && at(s, end) == '<' {
		return scanTemplateArgs(s, end)
	}
	return end, end > i
}

// scanTemplateArgs reads from the '<' at i to its matching '>'.
func scanTemplateArgs(s string, i int) (end int, ok bool) {
	angles, brackets := 0, 0
	// After the name of an operator, as in Less<&operator<>, angle brackets
	// cannot be counted, and the first that could end the tag does.
	countable := true
	for ; ; i++ {
		i = skip(s, i, templateByte)
		switch c := at(s, i); c {
		case '\'':
			i = skipCharLiteral(s, i)
		case '(', '{':
			brackets++
		case ')', '}':
			if brackets--; brackets < 0 {
				return i, false
			}
		case '<', '>':
			if strings.HasSuffix(s[:i], "operator") {
				countable = false
				continue
			}
			if brackets > 0 || c == '>' && s[i-1] == '-' {
				continue
			}
			if c == '<' {
				angles++
				continue
			}
			angles--
			if next := at(s, i+1); countable && angles == 0 || !countable && (next == '=' || next == '}' || next == ')') {
				return i + 1, true
			}
		default:
			return i, false
		}
	}
}

// skipCharLiteral returns the offset of the quote that closes the one at i, if
// the literal could hide a bracket or a quote. Otherwise it returns i.
func skipCharLiteral(s string, i int) int {
	j := i + 1
	if at(s, j) == '\\' {
		j++
		for n := 0; n < len("U0010FFFF") && at(s, j+1) != '\'' && byteClass[at(s, j)]&tagByte != 0; n++ {
			j++
		}
	}
	if c := at(s, j); c >= ' ' && c != 0x7f && at(s, j+1) == '\'' {
		return j + 1
	}
	return i
}

// A place is where a type stands. It decides what a string after @ means.
type place uint8

const (
	alone       place = iota // no field name can come next
	namedField               // the next field's name can
	insideField              // as namedField, but behind ^ or A
)

// inner returns the place of the type that follows a ^ or an A.
func (p place) inner() place {
	if p == alone {
		return alone
	}
	return insideField
}

// classFollows reports whether the text at i, just after an @, is the object's
// class rather than the name of the next field.
func classFollows(s string, i int, where place) bool {
	if at(s, i) != '"' || where == insideField { // clang names no class behind ^ or A
		return false
	}
	if where == alone {
		return true
	}
	end, ok := scanQuoted(s, i)
	next := at(s, end)
	return ok && end > i+len(`""`) && (next == '"' || next == '}' || next == ')')
}

// scanProtocol reads a protocol whose '<' is at i.
func scanProtocol(s string, i int) (end int, ok bool) {
	if end = skip(s, i+1, nameByte); end == i+1 || at(s, end) != '>' {
		return end, false
	}
	return end + 1, true
}
