package kintest

import (
	"errors"
	"log/slog"
	"time"

	"github.com/kin/kin"
)

// A failure is why the object at a path failed.
type failure struct {
	path  string
	cause error
}

// ExpectFailure lets the objects at an absolute path fail, before or after the
// call. Any other failure fails the test, even if the object is rebuilt.
func (tree *Tree) ExpectFailure(path string) {
	tree.mu.Lock()
	defer tree.mu.Unlock()
	tree.mayFail[path] = true
}

// AwaitFailure waits for o to fail, as [Tree.ExpectFailure] then allows, and returns the cause.
func (tree *Tree) AwaitFailure(o kin.Instance) error {
	tree.t.Helper()
	tree.ExpectFailure(kin.Path(o))
	for end := time.Now().Add(patience); kin.HealthOf(o).Condition != kin.Failed; time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			tree.t.Fatalf("%s has not failed after %v", kin.Path(o), patience)
		}
	}
	return kin.HealthOf(o).Cause
}

func (tree *Tree) noteFailure(path string, cause error) {
	tree.mu.Lock()
	defer tree.mu.Unlock()
	tree.failures = append(tree.failures, failure{path, cause})
}

// noteLatePanic finds in the log the panic of a goroutine whose object was
// already on its way out, and so could not fail.
func (tree *Tree) noteLatePanic(_ []string, a slog.Attr) slog.Attr {
	err, _ := a.Value.Any().(error)
	e, ok := errors.AsType[*kin.Error](err)
	if _, panicked := errors.AsType[*kin.PanicError](err); ok && panicked && e.Phase == "goroutine" {
		tree.noteFailure(e.Path, e.Err)
	}
	return a
}

// reportFailures reports the first unexpected failure at each path.
func (tree *Tree) reportFailures() {
	tree.t.Helper()
	tree.mu.Lock()
	defer tree.mu.Unlock()
	reported := map[string]bool{}
	for _, f := range tree.failures {
		if tree.mayFail[f.path] || reported[f.path] || errors.Is(f.cause, ErrInjected) {
			continue
		}
		reported[f.path] = true
		var stack []byte
		if p, ok := errors.AsType[*kin.PanicError](f.cause); ok {
			stack = append([]byte("\n"), p.Stack...)
		}
		tree.t.Errorf("%s failed: %v%s", f.path, f.cause, stack)
	}
}
