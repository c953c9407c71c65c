package qmp

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// An ErrorClass is the part of an [Error] that programs go by. It is an error
// itself, so that errors.Is(err, qmp.DeviceNotFound) works.
type ErrorClass string

// The classes that a kin server sends.
const (
	GenericError    ErrorClass = "GenericError"
	CommandNotFound ErrorClass = "CommandNotFound"
	DeviceNotFound  ErrorClass = "DeviceNotFound"
)

func (c ErrorClass) Error() string { return string(c) }

// An Error is a server's refusal of a command. A handler may return or wrap
// one to choose the class; any other error is sent as a [GenericError].
type Error struct {
	Class ErrorClass `kin:"class"`
	Desc  string     `kin:"desc"`
}

func (e *Error) Error() string { return e.Desc }
func (e *Error) Unwrap() error { return e.Class }

func errorf(class ErrorClass, format string, args ...any) error {
	return &Error{class, fmt.Sprintf(format, args...)}
}

func stringNode(s string) visit.Node { return visit.Node{Kind: visit.NodeString, Text: s} }

// maxErrorText has room for every problem of a document.
const maxErrorText = 256 << 10

// printable makes an error's text, of unknown origin, fit for a message.
func printable(s string) string {
	if len(s) > maxErrorText {
		s = s[:maxErrorText] + "..."
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// appendMessage appends an object as QMP frames it: in ASCII, on one line that
// ends in CR LF. On failure it returns dst as it was.
func appendMessage(dst []byte, members ...visit.Member) ([]byte, error) {
	start := len(dst)
	dst, err := jsonvisit.Append(dst, &visit.Node{Kind: visit.NodeMap, Members: members})
	if err != nil {
		return dst[:start], err
	}
	if i := slices.IndexFunc(dst[start:], func(c byte) bool { return c >= utf8.RuneSelf }); i >= 0 {
		rest := string(dst[start+i:])
		dst = dst[:start+i]
		for _, r := range rest {
			if r < utf8.RuneSelf {
				dst = append(dst, byte(r))
				continue
			}
			for _, unit := range utf16.AppendRune(nil, r) {
				dst = fmt.Appendf(dst, `\u%04X`, unit)
			}
		}
	}
	return append(dst, "\r\n"...), nil
}

// decode reads what a server sent. A newer server may send more members.
func decode[T any](n *visit.Node) (out T, err error) {
	err = visit.Value(tolerantReader{visit.NewReader(n)}, &out)
	return out, err
}

type tolerantReader struct{ *visit.Reader }

func (r tolerantReader) EndStruct() error { return r.EndMap() }
