package qmp

import (
	"errors"
	"fmt"
	"io"

	"github.com/kin/kin/visit"
)

// The limits on one request, which are QEMU's. White space does not count.
const (
	MaxMessageSize = 64 << 20
	MaxTokens      = 1 << 21
	MaxNesting     = visit.MaxDepth
)

// A frameError reports bad input, after which the stream is still usable.
type frameError struct{ error }

type lexState uint8

const (
	between    lexState = iota // tokens
	recovering                 // from a byte that fits no token
	inString
	inEscape
	inWord
	afterMinus
	afterZero
	inInteger
	afterPoint
	inFraction
	afterE
	afterSign
	inExponent
)

// A framer cuts a stream into messages where brackets balance, and rewrites
// QMP's single quotes to standard JSON. It leaves grammar to the parser.
type framer struct {
	r                  io.Reader
	maxSize, maxTokens int

	buf, unread []byte
	msg         []byte
	state       lexState
	quote       byte
	discarding  bool // the rest of a message that was refused for its size

	braces, brackets, tokens int
}

func newFramer(r io.Reader, maxSize, maxTokens int) *framer {
	return &framer{r: r, maxSize: maxSize, maxTokens: maxTokens, buf: make([]byte, 16<<10)}
}

// next returns the next message, valid until the following call. It calls
// idle, if not nil, before each read that may block.
func (f *framer) next(idle func() error) ([]byte, error) {
	if cap(f.msg) > 1<<20 {
		f.msg = nil
	}
	for {
		for len(f.unread) > 0 {
			done, err := f.step()
			switch {
			case err != nil:
				f.reset()
				return nil, frameError{err}
			case done && f.discarding:
				f.reset()
			case f.discarding:
				f.msg = f.msg[:0]
			case len(f.msg) > f.maxSize || f.tokens > f.maxTokens:
				if f.discarding = true; done {
					f.reset()
				}
				return nil, frameError{fmt.Errorf("message exceeds %d MiB or %d tokens", f.maxSize>>20, f.maxTokens)}
			case done:
				msg := f.msg
				f.reset()
				return msg, nil
			}
		}
		if idle != nil {
			if err := idle(); err != nil {
				return nil, err
			}
		}
		n, err := f.r.Read(f.buf)
		if f.unread = f.buf[:n]; n == 0 && err != nil {
			return nil, err
		}
	}
}

func (f *framer) reset() {
	f.msg, f.braces, f.brackets, f.tokens, f.discarding = f.msg[:0], 0, 0, 0, false
}

// step consumes some input and reports whether that ends a message.
func (f *framer) step() (done bool, err error) {
	c := f.unread[0]
	switch f.state {
	case between:
		return f.startToken(c)
	case recovering:
		if isStructural(c) || !fitsString(c) && c != '\t' {
			f.state = between
		} else {
			f.unread = f.unread[1:]
		}
	case inString:
		return f.scanString()
	case inEscape:
		if !fitsString(c) {
			return false, f.stray()
		}
		if c != '\'' {
			f.msg = append(f.msg, '\\')
		}
		f.take(c, inString)
	default:
		switch next := afterByte(f.state, c); next {
		case recovering:
			return false, f.stray()
		case between:
			f.msg, f.state = append(f.msg, ' '), between
			return f.endToken()
		default:
			f.take(c, next)
		}
	}
	return false, nil
}

// take consumes a byte and adds c to the message.
func (f *framer) take(c byte, next lexState) {
	f.msg, f.unread, f.state = append(f.msg, c), f.unread[1:], next
}

func (f *framer) stray() error {
	f.unread, f.state = f.unread[1:], recovering
	return errors.New("invalid JSON: a byte that fits no token")
}

func (f *framer) startToken(c byte) (done bool, err error) {
	switch c {
	case ' ', '\t', '\r', '\n':
		f.unread = f.unread[1:]
		return false, nil
	case '"', '\'':
		f.quote = c
		f.take('"', inString)
		return false, nil
	case '{':
		f.braces++
	case '}':
		f.braces--
	case '[':
		f.brackets++
	case ']':
		f.brackets--
	case ':', ',':
	default:
		next := afterByte(between, c)
		if next == recovering {
			return false, f.stray()
		}
		f.take(c, next)
		return false, nil
	}
	f.take(c, between)
	return f.endToken()
}

func (f *framer) endToken() (done bool, err error) {
	if f.tokens++; f.braces+f.brackets > MaxNesting {
		return false, fmt.Errorf("message is nested more than %d deep", MaxNesting)
	}
	return f.braces < 0 || f.brackets < 0 || f.braces+f.brackets == 0, nil
}

func (f *framer) scanString() (done bool, err error) {
	for i, c := range f.unread {
		if c != f.quote && c != '"' && c != '\\' && fitsString(c) {
			continue
		}
		f.msg, f.unread = append(f.msg, f.unread[:i]...), f.unread[i:]
		switch c {
		case f.quote:
			f.take('"', between)
			return f.endToken()
		case '"':
			f.msg = append(f.msg, '\\')
			f.take('"', inString)
		case '\\':
			f.unread, f.state = f.unread[1:], inEscape
		default:
			if i == 0 { // else the size is checked first, however the input was split
				err = f.stray()
			}
		}
		return false, err
	}
	f.msg, f.unread = append(f.msg, f.unread...), nil
	return false, nil
}

func fitsString(c byte) bool { return ' ' <= c && c < 0xFE }

func isStructural(c byte) bool {
	return c == '{' || c == '}' || c == '[' || c == ']' || c == ':' || c == ','
}

// afterByte is the state that follows c in a word or number: between if the
// token ended before c, and recovering if it cannot end there.
func afterByte(s lexState, c byte) lexState {
	digit := '0' <= c && c <= '9'
	switch {
	case (s == between || s == inWord) && 'a' <= c && c <= 'z':
		return inWord
	case s == between && c == '-':
		return afterMinus
	case (s == between || s == afterMinus) && c == '0':
		return afterZero
	case (s == between || s == afterMinus || s == inInteger) && digit:
		return inInteger
	case (s == afterZero || s == inInteger) && c == '.':
		return afterPoint
	case (s == afterPoint || s == inFraction) && digit:
		return inFraction
	case (s == afterZero || s == inInteger || s == inFraction) && (c == 'e' || c == 'E'):
		return afterE
	case s == afterE && (c == '+' || c == '-'):
		return afterSign
	case (s == afterE || s == afterSign || s == inExponent) && digit:
		return inExponent
	case s == inWord, s == afterZero && !digit, s == inInteger, s == inFraction, s == inExponent:
		return between
	}
	return recovering
}
