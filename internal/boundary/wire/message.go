package wire

// A Message is a request or reply that is ready to send. Long strings of bytes need
// not be copied into it, since a transport has done with a message when it returns.
type Message struct {
	Buf   []byte
	loans []loan
}

// A loan is bytes that belong before Buf[at], and are still where their value has them.
type loan struct {
	at    int
	bytes []byte
}

// minLoan is the least size of bytes that cost more to copy than to send separately.
const minLoan = 64 << 10

// Len returns the length of the message.
func (m Message) Len() int {
	n := len(m.Buf)
	for _, l := range m.loans {
		n += len(l.bytes)
	}
	return n
}

// Parts yields the message piece by piece.
func (m Message) Parts(yield func([]byte) bool) {
	from := 0
	for _, l := range m.loans {
		if !yield(m.Buf[from:l.at]) || !yield(l.bytes) {
			return
		}
		from = l.at
	}
	yield(m.Buf[from:])
}

// Append appends the message to b.
func (m Message) Append(b []byte) []byte {
	for part := range m.Parts {
		b = append(b, part...)
	}
	return b
}

// Truncate keeps the first n bytes of Buf, and lets go of the values after them.
func (m *Message) Truncate(n int) {
	m.Buf = m.Buf[:n]
	for i := len(m.loans) - 1; i >= 0 && m.loans[i].at > n; i-- {
		m.loans[i], m.loans = loan{}, m.loans[:i]
	}
}
