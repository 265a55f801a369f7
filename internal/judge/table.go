package judge

import "math/bits"

// none is the place of no attempt.
const none = 0

// arena stores attempts in chunks, so that growing copies nothing. Places start at 1.
type arena struct {
	chunks []*[chunkSize]attempt
	count  uint32
}

const chunkSize = 1 << 12

func (s *arena) at(place uint32) *attempt { return &s.chunks[place/chunkSize][place%chunkSize] }

func (s *arena) add(a *attempt) (place uint32) {
	s.count++
	if int(s.count/chunkSize) == len(s.chunks) {
		s.chunks = append(s.chunks, new([chunkSize]attempt))
	}
	*s.at(s.count) = *a
	return s.count
}

// table maps a hash to a place in the arena, in 8 bytes a slot: the hash's high
// half and the place. The arena has the rest of the key. A Go map takes more than twice the memory.
type table struct {
	slots []uint64
	shift uint
	used  int
}

func newTable(expected int) table {
	sizeBits := uint(max(bits.Len(uint(expected+expected/3)), 6))
	return table{slots: make([]uint64, 1<<sizeBits), shift: 64 - sizeBits}
}

// touch loads the slot where a search for hash would start.
func (t *table) touch(hash uint64) uint64 { return t.slots[hash>>t.shift] }

// find returns the slot whose place matches, or else the free slot for that key and none.
func (t *table) find(hash uint64, matches func(place uint32) bool) (slot int, place uint32) {
	for slot = int(hash >> t.shift); t.slots[slot] != 0; slot = (slot + 1) & (len(t.slots) - 1) {
		if entry := t.slots[slot]; entry>>32 == hash>>32 && matches(uint32(entry)) {
			return slot, uint32(entry)
		}
	}
	return slot, none
}

// set fills the slot that find has just returned for hash.
func (t *table) set(slot int, hash uint64, place uint32) {
	if t.slots[slot] == 0 {
		t.used++
	}
	t.slots[slot] = hash>>32<<32 | uint64(place)
	if t.used > len(t.slots)/4*3 {
		t.grow()
	}
}

func (t *table) grow() {
	old := t.slots
	t.slots, t.shift = make([]uint64, 2*len(old)), t.shift-1
	for _, entry := range old {
		if entry == 0 {
			continue
		}
		slot := int(entry >> t.shift)
		for t.slots[slot] != 0 {
			slot = (slot + 1) & (len(t.slots) - 1)
		}
		t.slots[slot] = entry
	}
}
