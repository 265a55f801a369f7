package aggregate

import (
	"unsafe"

	"viewtally/internal/tally"
)

// cache holds rows, and drops them in order of arrival, sparing once those that were used meanwhile.
type cache struct {
	videos map[string]*video
	queue  []*video
	bytes  int64
}

func (c *cache) add(v *video) {
	c.videos[v.id] = v
	c.queue = append(c.queue, v)
}

// resize brings the estimate of the cache's size up to date for one video.
func (c *cache) resize(v *video) {
	const indexBytes = 56
	bytes := int32(indexBytes + int(unsafe.Sizeof(*v)) + len(v.id) +
		cap(v.row.Days)*int(unsafe.Sizeof(tally.DayBucket{})) + cap(v.row.Viewers)*8)
	c.bytes += int64(bytes - v.bytes)
	v.bytes = bytes
}

// Evict drops cached rows until they fit in budget. Rows with unsaved work stay.
func (c *Counter) Evict(budget int64) {
	cache := &c.cache
	for steps := 2 * len(cache.queue); steps > 0 && len(cache.queue) > 0 && cache.bytes > budget; steps-- {
		v := cache.queue[0]
		cache.queue[0], cache.queue = nil, cache.queue[1:]
		if v.isTouched || v.newViewers != nil || v.isRecent {
			v.isRecent = false
			cache.queue = append(cache.queue, v)
			continue
		}
		cache.bytes -= int64(v.bytes)
		delete(cache.videos, v.id)
	}
}
