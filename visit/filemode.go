package visit

// People write a file mode in octal, and programs in decimal. A leading zero or
// quotes mean octal. A bare number is read in the base in which it makes sense,
// and is refused if that could be either.

import (
	"fmt"
	"io/fs"
	"reflect"
	"strconv"
	"strings"
)

var fileModeType = reflect.TypeFor[fs.FileMode]()

// fileMode is Uint for an fs.FileMode.
func (r *Reader) fileMode(p *uint64) error {
	if !r.typedByPerson() {
		return r.Uint(p)
	}
	s := strings.TrimSpace(r.at.Text)
	octal, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(s), "0o"), 8, 32)
	decimal, _ := strconv.ParseUint(s, 10, 32)
	switch {
	case err != nil && decimal > 0 && s[0] == '0':
		return r.mismatch("a file mode in octal, such as 0640")
	case err != nil:
	case s[0] == '0', r.at.Kind == NodeString, len(s) == 3 && decimal > uint64(fs.ModePerm):
		*p = octal
		return nil
	case len(s) == 4, s == "400", s == "440", s == "444", s == "500":
		return fmt.Errorf("the file mode %s could be octal or decimal: write 0%[1]s for octal, or %#o for decimal %[1]s", s, decimal)
	}
	return r.Uint(p)
}
