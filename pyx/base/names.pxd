cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from graphcore._core.base.arena cimport Arena
from graphcore._core.base.bits cimport hash_bytes, prefetch
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, same, span


cdef enum:
    ABSENT = -1


cdef struct Key:
    const uint8_t* data
    uint32_t size
    uint32_t hash


@cython.final
cdef class NameMap:
    # Byte strings, numbered in the order they came. It holds spans, not copies.
    cdef Rows[Key] keys
    cdef int32_t indexed  # how many of the keys can be found; see `append`
    # Open addressing. A slot is 0, or an id + 1 in the bits of `mask` and hash bits in the rest.
    cdef Rows[uint32_t] slots
    cdef uint32_t mask
    cdef bint has_hidden_keys
    cdef uint64_t[3] secrets  # the same for every map in the process, so a Key suits them all

    cdef inline Span name(self, int32_t id) noexcept nogil:
        return span(self.keys[id].data, self.keys[id].size)

    cdef inline Key key(self, Span name) noexcept nogil:
        return Key(name.data, <uint32_t>name.size, hash_bytes(name.data, name.size, self.secrets))

    cdef inline int32_t find_key(self, Key key) noexcept nogil:
        cdef uint32_t at = key.hash & self.mask
        cdef uint32_t slot = self.slots[at]
        while slot:
            if slot ^ key.hash <= self.mask:
                if same(self.name((slot & self.mask) - 1), span(key.data, key.size)):
                    return (slot & self.mask) - 1
            at = (at + 1) & self.mask
            slot = self.slots[at]
        return ABSENT

    cdef inline int32_t find(self, Span name) noexcept nogil:
        return self.find_key(self.key(name))

    cdef inline int32_t intern(self, Span name) except -1 nogil:
        cdef Key key = self.key(name)
        cdef int32_t id = self.find_key(key)
        return id if id != ABSENT else self.add(key)

    cdef inline int32_t append(self, Key key) except -1 nogil:
        """Numbers a key without making it findable. `index` does that for many at once."""
        return self.keys.push(key)

    cdef int32_t add(self, Key key) except -1 nogil  # of a key that is absent
    cdef int32_t intern_copy(self, Span name, Arena arena) except -1 nogil
    cdef int index(self, Rows[int32_t]* repeats=*) except -1 nogil
    # Indexes all keys, which are those of another map under new ids. That takes no search.
    cdef int index_like(self, NameMap other, const int32_t* new_ids) except -1 nogil
    # Finds many keys at once, so that their cache misses overlap.
    cdef void find_all(self, const Key* keys, int32_t count, int32_t* ids) noexcept nogil
    cdef int resize(self, int64_t count) except -1 nogil
    cdef void truncate(self, int32_t count) noexcept nogil
    # A hidden key keeps its id, but is not found. `hide` says whether it was found before.
    cdef bint hide(self, int32_t id) noexcept nogil
    cdef void show(self, int32_t id) noexcept nogil
    cdef NameMap copy(self)


cdef inline void prefetch_slot(NameMap names, Key key) noexcept nogil:
    """Brings a key's slot into the cache, for a caller who will soon find or index it."""
    prefetch(names.slots.items + (key.hash & names.mask))
