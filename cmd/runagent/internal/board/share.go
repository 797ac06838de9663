package board

import "slices"

// fairShare returns the most that one may take of a room, so that all fit in it: those that want
// less get all they want, and leave the rest to the others.
func fairShare(wants []int, room int) int {
	whole := room
	for i, want := range slices.Sorted(slices.Values(wants)) {
		if even := room / (len(wants) - i); want > even {
			return even
		}
		room -= want
	}
	return whole
}
