package visit_test

import (
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/visit"
)

func readsAs[T comparable](t *testing.T, text string, want T, programs ...visit.Node) {
	t.Helper()
	var got T
	if err := visit.Value(visit.Text(text), &got); err != nil || got != want {
		t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
	}
	for _, n := range programs {
		if n.Text = text; visit.Value(visit.NewReader(&n), &got) == nil {
			t.Errorf("%s is taken in dialect %d", text, n.Dialect)
		}
	}
}

func TestSpellingsOnlyForPeople(t *testing.T) {
	qmp, keyValue := visit.Node{Kind: visit.NodeString}, visit.Node{Kind: visit.NodeText, Dialect: visit.KeyValue}
	readsAs(t, "1d12h", 36*time.Hour, qmp, keyValue)
	readsAs(t, "0640", fs.FileMode(0o640), qmp)
	readsAs(t, "0x1a0", fs.FileMode(0o640), qmp)
	readsAs(t, "0640", uint32(640), qmp)
}

func TestBareFileModes(t *testing.T) {
	readsAs(t, "644", fs.FileMode(0o644))
	readsAs(t, "420", fs.FileMode(0o644))
	readsAs(t, "511", fs.FileMode(0o777))
	readsAs(t, "2147484141", fs.ModeDir|0o755)
	for text, advice := range map[string]string{"400": "0400 for octal, or 0620", "444": "0444 for octal, or 0674", "2755": "02755 for octal"} {
		if err := visit.Value(visit.Text(text), new(fs.FileMode)); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
