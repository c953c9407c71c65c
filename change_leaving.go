package kin

// Leaving reports whether a [Change] that is under way removes or replaces o,
// if it succeeds. A realize hook can then share what o has, as a hand-over hook
// does with the object at its own path.
func Leaving(o Instance) bool {
	n := handle(o).ensureNode()
	treeMu.Lock()
	defer treeMu.Unlock()
	return n.leaving
}
