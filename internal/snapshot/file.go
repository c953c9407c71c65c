package snapshot

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strings"
)

const (
	magic = "kin state\n"
	// version is that of the files that a Writer makes.
	version = 1
	// maxText bounds a path, name or type.
	maxText = 1 << 20
)

// A Kind says what an entry is to its object. The numbers are part of the format.
type Kind uint8

// The kinds of entry.
const (
	endOfObject Kind = iota
	State            // a field that is tagged so
	Live             // a property that can be set while the object runs
	Fixed            // a property that only its creator can set
	Withheld         // a secret property that was set; it has no data
)

// LinkType is the Type of an entry whose data is a list of paths.
const LinkType = "link"

// An Entry is one named value.
type Entry struct {
	Kind       Kind
	Name, Type string // see [Spell]
	Data       []byte // see [Encode]
}

// An Object is what a file says of one.
type Object struct {
	Path, Class string
	Plugged     bool
	Entries     []Entry
}

// A File is a snapshot of the subtree at Top.
type File struct {
	Top     string
	Objects []Object
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Writer streams a file. Its first error ends all writing, and Close returns it.
type Writer struct {
	out *bufio.Writer
	sum hash.Hash32
}

// NewWriter starts a file of so many objects. It stops once ctx has ended.
func NewWriter(ctx context.Context, w io.Writer, top string, objects int) *Writer {
	sum := crc32.New(castagnoli)
	f := &Writer{bufio.NewWriterSize(io.MultiWriter(sum, interruptible{ctx: ctx, w: w}), 64<<10), sum}
	f.out.WriteString(magic)
	f.number(version)
	f.text(top)
	f.number(objects)
	return f
}

func (f *Writer) number(n int) { f.out.Write(binary.AppendUvarint(f.out.AvailableBuffer(), uint64(n))) }

func (f *Writer) text(s string) {
	f.number(len(s))
	f.out.WriteString(s)
}

// Begin writes an object with the entries that it has so far.
func (f *Writer) Begin(o Object) {
	f.text(o.Path)
	f.text(o.Class)
	if o.Plugged {
		f.number(1)
	} else {
		f.number(0)
	}
	for _, e := range o.Entries {
		_ = f.Entry(e, func(w io.Writer) error { _, err := w.Write(e.Data); return err }) // only out can fail
	}
}

// Entry adds an entry whose data write supplies, and returns write's error.
func (f *Writer) Entry(e Entry, write func(io.Writer) error) error {
	f.number(int(e.Kind))
	f.text(e.Name)
	f.text(e.Type)
	defer f.number(0)
	return write(chunker{f})
}

// End ends the object.
func (f *Writer) End() { f.number(int(endOfObject)) }

// Close writes the checksum.
func (f *Writer) Close() error {
	f.out.Flush()
	f.out.Write(binary.LittleEndian.AppendUint32(nil, f.sum.Sum32()))
	return f.out.Flush()
}

// A chunker writes data of a length that is not known beforehand.
type chunker struct{ *Writer }

func (c chunker) Write(b []byte) (int, error) {
	for chunk := range slices.Chunk(b, chunkSize) {
		c.number(len(chunk))
		if _, err := c.out.Write(chunk); err != nil {
			return 0, err
		}
	}
	return len(b), nil
}

// An interruptible is a reader or writer that fails once its context has ended.
type interruptible struct {
	ctx context.Context
	r   io.Reader
	w   io.Writer
}

func (i interruptible) Read(b []byte) (int, error) {
	if i.ctx.Err() != nil {
		return 0, context.Cause(i.ctx)
	}
	return i.r.Read(b)
}

func (i interruptible) Write(b []byte) (int, error) {
	if i.ctx.Err() != nil {
		return 0, context.Cause(i.ctx)
	}
	return i.w.Write(b)
}

var (
	errCutShort = fmt.Errorf("the state file is cut short: %w", io.ErrUnexpectedEOF)
	errDamaged  = errors.New("the state file is damaged")
)

// Read reads a whole file, and checks its sum. It stops once ctx has ended.
func Read(ctx context.Context, r io.Reader) (*File, error) {
	in := &reader{in: bufio.NewReaderSize(interruptible{ctx: ctx, r: r}, 64<<10)}
	start, _ := in.in.Peek(len(magic))
	if !strings.HasPrefix(magic, string(start)) {
		return nil, errors.New("it is not a state file")
	}
	in.bytes(len(magic))
	if v := in.number(math.MaxInt32); v != version && in.err == nil {
		return nil, fmt.Errorf("the state file has version %d; this program reads version %d", v, version)
	}
	f := &File{Top: in.text()}
	for n := in.number(math.MaxInt32); n > 0 && in.err == nil; n-- {
		f.Objects = append(f.Objects, in.object())
	}
	sum := in.sum
	stored := in.bytes(crc32.Size)
	if in.err != nil {
		return nil, in.err
	}
	if binary.LittleEndian.Uint32(stored) != sum {
		return nil, fmt.Errorf("%w: its checksum is wrong", errDamaged)
	}
	switch _, err := in.in.ReadByte(); err {
	case io.EOF:
		return f, nil
	case nil:
		return nil, fmt.Errorf("%w: something follows its end", errDamaged)
	default:
		return nil, err
	}
}

// A reader reads no more after its first error, and its numbers are then 0.
type reader struct {
	in  *bufio.Reader
	sum uint32
	err error
	one [1]byte // for ReadByte
}

func (r *reader) fill(b []byte) {
	if r.err != nil {
		return
	}
	switch _, err := io.ReadFull(r.in, b); err {
	case nil:
		r.sum = crc32.Update(r.sum, castagnoli, b)
	case io.EOF, io.ErrUnexpectedEOF:
		r.err = errCutShort
	default:
		r.err = err
	}
}

func (r *reader) bytes(n int) []byte {
	b := make([]byte, n)
	r.fill(b)
	return b
}

func (r *reader) ReadByte() (byte, error) {
	r.fill(r.one[:])
	return r.one[0], r.err
}

func (r *reader) number(limit int) int {
	n, err := binary.ReadUvarint(r)
	if r.err == nil && (err != nil || n > uint64(limit)) {
		r.err = errDamaged
	}
	if r.err != nil {
		return 0
	}
	return int(n)
}

func (r *reader) text() string { return string(r.bytes(r.number(maxText))) }

func (r *reader) object() Object {
	o := Object{Path: r.text(), Class: r.text(), Plugged: r.number(1) == 1}
	for {
		kind := Kind(r.number(int(Withheld)))
		if kind == endOfObject {
			return o
		}
		o.Entries = append(o.Entries, Entry{kind, r.text(), r.text(), r.data()})
	}
}

// data reads the chunks of a value. Bytes, such as a machine's memory, state their
// length first, so most of them go straight to their place. The length is believed once
// an eighth has arrived, which bounds what a damaged file can make the reader allocate.
func (r *reader) data() []byte {
	var chunks [][]byte
	var size int
	for n := r.number(chunkSize); n > 0; n = r.number(chunkSize) {
		size += n
		if len(chunks) == 1 && cap(chunks[0]) >= size {
			chunks[0] = chunks[0][:size]
			r.fill(chunks[0][size-n:])
			continue
		}
		chunks = append(chunks, r.bytes(n))
		if whole := statedSize(chunks[0]); whole > size && whole/8 <= size {
			joined := make([]byte, 0, whole)
			for _, chunk := range chunks {
				joined = append(joined, chunk...)
			}
			chunks = [][]byte{joined}
		}
	}
	if len(chunks) == 1 {
		return chunks[0]
	}
	return slices.Concat(chunks...)
}

// statedSize returns the size of the encoded bytes that start so, or 0 for another value.
func statedSize(start []byte) int {
	d := decoder{buf: start}
	if n := d.head(tagBytes); d.err == nil && n < math.MaxInt-chunkSize {
		return len(start) - len(d.buf) + int(n)
	}
	return 0
}
