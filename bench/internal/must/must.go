// Package must ends a benchmark at an error. It panics, so it also serves in
// class definitions and on goroutines that the benchmark started.
package must

// Do panics if err is not nil.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Get is Do for a call that also returns a value.
func Get[V any](v V, err error) V {
	Do(err)
	return v
}
