package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
)

// RAM is memory that fills its window.
type RAM struct {
	MMIO
	mu    sync.Mutex
	bytes []byte `state:""`
}

func init() {
	kin.Define("ram", func(c *kin.Def[RAM]) {
		c.Doc("memory")
		c.Default("size", "64K")
		c.OnRealize((*RAM).allocate)
		c.OnAfterLoad((*RAM).checkSize)
		device.OnReset(c, device.Enter, (*RAM).reset)
		kin.Implement(c, read, (*RAM).read)
		kin.Implement(c, write, (*RAM).write)
	})
}

func (r *RAM) allocate(context.Context) error {
	if r.bytes == nil {
		r.bytes = make([]byte, r.Size)
	}
	return nil
}

func (r *RAM) checkSize(context.Context) error {
	if len(r.bytes) != int(r.Size) {
		return fmt.Errorf("the contents are %d bytes, but the size is %v", len(r.bytes), r.Size)
	}
	return nil
}

func (r *RAM) reset(context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.bytes)
	return nil
}

// load copies image to the start.
func (r *RAM) load(image []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	copy(r.bytes, image)
}

func (r *RAM) read(_ context.Context, a Access) (uint32, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var word [4]byte
	copy(word[:a.Size], r.bytes[a.Addr:])
	return binary.LittleEndian.Uint32(word[:]), nil
}

func (r *RAM) write(_ context.Context, a Access) (kin.Void, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var word [4]byte
	binary.LittleEndian.PutUint32(word[:], a.Value)
	copy(r.bytes[a.Addr:], word[:a.Size])
	return kin.Void{}, nil
}
