package aggregate

import (
	"unsafe"

	"viewtally/internal/tally"
)

// resize brings the cache's estimate of its size up to date for one video.
func (c *Counter) resize(v *video) {
	const mapEntryBytes = 40
	bytes := int32(mapEntryBytes + int(unsafe.Sizeof(*v)) + len(v.id) +
		cap(v.row.Days)*int(unsafe.Sizeof(tally.DayBucket{})) + cap(v.row.Viewers)*8)
	c.cacheBytes += int64(bytes - v.bytes)
	v.bytes = bytes
}

// Evict drops cached rows until they fit in budget, sparing once those that
// were used since it last met them. Rows with unsaved work stay.
func (c *Counter) Evict(budget int64) {
	for range 2 {
		for id, v := range c.videos {
			switch {
			case c.cacheBytes <= budget:
				return
			case v.isTouched || v.newViewers != nil:
			case v.isRecent:
				v.isRecent = false
			default:
				c.cacheBytes -= int64(v.bytes)
				delete(c.videos, id)
			}
		}
	}
}
