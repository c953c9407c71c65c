package bridge

// To give an observer a list from which an item was removed takes a copy of it.
// A QMP watch of a subtree, which sends no long list anyway, does without.

// BriefLists, among the kinds of a kin.Watch, lets it report a [LongList] as the
// value of a list of links or children.
const BriefLists = 1 << 7

// ShortList is the most items of a list that is never reported as a [LongList].
const ShortList = 100

// A LongList stands for the items of a list that would have to be copied.
type LongList struct {
	Len     int
	Reading int // differs each time, as the items may differ while their number does not
}
