package sandbox

import "github.com/tetratelabs/wazero/experimental"

// A linearMemory doubles up to its limit. The engine's own grows by a
// quarter, and so copies a guest's heap many times over. It is the collector's
// to free, so that a call which outlasts Close touches nothing unmapped.
type linearMemory struct {
	bytes []byte
	limit uint64
}

func newLinearMemory(_, limit uint64) experimental.LinearMemory { return &linearMemory{limit: limit} }

func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > uint64(cap(m.bytes)) {
		grown := make([]byte, size, min(max(size, 2*uint64(cap(m.bytes))), m.limit))
		copy(grown, m.bytes)
		m.bytes = grown
	}
	m.bytes = m.bytes[:size]
	return m.bytes
}

func (m *linearMemory) Free() {}
