package objctype

// Sizeof returns the size and alignment on target of the type with the given
// encoding. Its results and errors are those of [Parse] and [Type.Layout],
// but for ordinary types it builds no tree and allocates nothing.
func Sizeof(encoding string, target Target) (size, align int64, err error) {
	if target.valid() {
		e, end := abis[target].scanExtent(encoding, 0, alone, MaxDepth)
		if end == len(encoding) && e.known() {
			return int64(e.size), int64(e.align), nil
		}
	}
	t, err := Parse(encoding)
	if err != nil {
		return 0, 0, err
	}
	layout, err := t.Layout(target)
	return layout.Size, layout.Align, err
}

// giveUp is the offset with which scanExtent leaves faults and rare forms to
// the parser. Every scan that starts there fails too.
const giveUp = -1

// scanExtent measures the type at s[i] and returns the offset after it.
func (a *abi) scanExtent(s string, i int, where place, depth int) (e extent, end int) {
	i = skip(s, i, qualifierByte)
	k := kindOf[at(s, i)]
	if i++; k.isLeaf() {
		return a.fixed[k], i
	}
	if depth--; depth < 0 {
		return extent{}, giveUp
	}
	switch k {
	case Object:
		return a.fixed[k], skipObject(s, i, where)
	case Pointer:
		_, end = a.scanExtent(s, i, where.inner(), depth)
		return a.fixed[k], end
	case Complex:
		if elem := kindOf[at(s, i)]; elem.canBeComplex() {
			return a.array(a.fixed[elem], 2), i + 1
		}
	case Atomic:
		if elem := kindOf[at(s, i)]; elem != Omitted && elem < Array {
			e, end = a.scanExtent(s, i, where.inner(), depth)
			return a.atomic(e), end
		}
	case BitField:
		if _, end, ok := scanNumber(s, i); ok {
			return extent{}, end
		}
	case Array:
		if n, end, ok := scanNumber(s, i); ok {
			if e, end = a.scanExtent(s, end, alone, depth); at(s, end) == ']' {
				return a.array(e, n), end + 1
			}
		}
	case Struct, Union:
		return a.scanRecord(s, i, k, depth)
	}
	return extent{}, giveUp
}

// skipObject returns the offset after the object or block whose @ ends at i.
func skipObject(s string, i int, where place) int {
	if at(s, i) == '?' {
		return i + 1 // any signature starts with '<', which no caller accepts
	}
	if !classFollows(s, i, where) {
		return i
	}
	i, ok := skip(s, i+1, nameByte), true
	for ok && at(s, i) == '<' {
		i, ok = scanProtocol(s, i)
	}
	if !ok || at(s, i) != '"' {
		return giveUp
	}
	return i + 1
}

func (a *abi) scanRecord(s string, i int, k Kind, depth int) (extent, int) {
	closer := k.closer()
	i, ok := scanTag(s, i)
	if ok && at(s, i) == closer {
		return extent{}, i + 1
	}
	if !ok || at(s, i) != '=' {
		return extent{}, giveUp
	}
	i++
	record, where := extent{0, 1}, alone
	switch at(s, i) {
	case closer:
		return extent{}, i + 1
	case '"':
		where = namedField
	}
	for at(s, i) != closer {
		if where == namedField {
			if at(s, i) != '"' {
				return extent{}, giveUp
			}
			if i, ok = scanQuoted(s, i); !ok {
				return extent{}, giveUp
			}
		}
		var field extent
		if leaf := kindOf[at(s, i)]; leaf.isLeaf() { // spares most fields a call
			field, i = a.fixed[leaf], i+1
		} else if field, i = a.scanExtent(s, i, where, depth); i == giveUp {
			return extent{}, giveUp
		}
		record, _ = a.addField(record, k, field)
	}
	return a.endRecord(record), i + 1
}
