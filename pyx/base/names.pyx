"""The name map: byte strings to dense ids."""

from libc.string cimport memcpy, memset

from os import urandom


cdef enum:
    LOOK_AHEAD = 12  # keys; a large table's slots are all cache misses, which this overlaps
    BATCH = 128  # The slots and names of this many keys fit into the cache.


cdef uint64_t[3] SECRETS
cdef bytes random_bytes = urandom(sizeof(SECRETS))
memcpy(SECRETS, <const char*>random_bytes, sizeof(SECRETS))


cdef class NameMap:
    def __cinit__(self):
        memcpy(self.secrets, SECRETS, sizeof(SECRETS))
        self.resize(0)

    cdef int32_t add(self, Key key) except -1 nogil:
        if 2 * <int64_t>self.keys.count >= self.mask:
            self.resize(2 * <int64_t>self.keys.count)
        id = self.append(key)
        self.index()
        return id

    cdef int32_t intern_copy(self, Span name, Arena arena) except -1 nogil:
        key = self.key(name)
        id = self.find_key(key)
        if id == ABSENT:
            arena.keep(&name)
            key.data = name.data
            id = self.add(key)
        return id

    cdef int index(self, Rows[int32_t]* repeats=NULL) except -1 nogil:
        """Makes appended keys findable. If asked, lists those that an earlier key hides."""
        if 2 * <int64_t>self.keys.count > self.mask:
            self.resize(self.keys.count)
        for id in range(self.indexed, self.keys.count):
            expect_key(self, <int64_t>id + LOOK_AHEAD)
            if occupy(self.slots.items, self.mask, self.keys[id].hash, id) and repeats != NULL:
                if self.find_key(self.keys[id]) != id:
                    repeats.push(id)
            self.indexed += 1
        return 0

    cdef int index_like(self, NameMap other, const int32_t* new_ids) except -1 nogil:
        cdef uint32_t mask = other.mask, slot
        if self.indexed or other.indexed != self.keys.count or other.has_hidden_keys:
            return self.index()
        if mask > 4 * <int64_t>self.keys.count:  # The other map was made ready for more keys than came.
            return self.index()
        self.slots.count = 0
        slots = self.slots.extend(other.slots.count)
        for at in range(other.slots.count):
            slot = other.slots[at]
            slots[at] = (slot & ~mask) + (new_ids[(slot & mask) - (slot != 0)] + 1) * (slot != 0)
        self.mask, self.indexed = mask, self.keys.count
        return 0

    cdef void find_all(self, const Key* keys, int32_t count, int32_t* ids) noexcept nogil:
        while count > 0:
            find_batch(self, keys, min(count, <int32_t>BATCH), ids)
            keys, ids, count = keys + <int>BATCH, ids + <int>BATCH, count - <int>BATCH

    cdef int resize(self, int64_t count) except -1 nogil:
        cdef Rows[uint32_t] old  # where some keys are hidden, only the slots say which are not
        cdef int64_t size = 16
        while size <= 2 * count:
            size *= 2
        if self.has_hidden_keys:
            old.copy_from(self.slots)
        self.slots.extend(size - self.slots.count)
        memset(self.slots.items, 0, size * sizeof(uint32_t))
        old_mask, self.mask = self.mask, size - 1
        for at in range(old.count):
            if old[at]:
                self.show((old[at] & old_mask) - 1)
        for id in range(0 if self.has_hidden_keys else self.indexed):
            expect_key(self, <int64_t>id + LOOK_AHEAD)
            self.show(id)
        return 0

    cdef void truncate(self, int32_t count) noexcept nogil:
        had_hidden_keys = self.has_hidden_keys
        while self.indexed > count:
            self.indexed -= 1
            self.hide(self.indexed)
        self.keys.count, self.has_hidden_keys = count, had_hidden_keys

    cdef bint hide(self, int32_t id) noexcept nogil:
        cdef uint32_t hole = self.keys[id].hash & self.mask, at
        while self.slots[hole] & self.mask != <uint32_t>(id + 1):
            if self.slots[hole] == 0:
                return False
            hole = (hole + 1) & self.mask
        # Each later key of the run that a search would now miss moves back into the hole.
        at = (hole + 1) & self.mask
        while self.slots[at]:
            home = self.keys[(self.slots[at] & self.mask) - 1].hash
            if (at - home) & self.mask >= (at - hole) & self.mask:
                self.slots[hole], hole = self.slots[at], at
            at = (at + 1) & self.mask
        self.slots[hole], self.has_hidden_keys = 0, True
        return True

    cdef void show(self, int32_t id) noexcept nogil:
        occupy(self.slots.items, self.mask, self.keys[id].hash, id)

    cdef NameMap copy(self):
        cdef NameMap copy = NameMap()
        copy.keys.copy_from(self.keys)
        copy.slots.copy_from(self.slots)
        copy.indexed, copy.mask, copy.has_hidden_keys = self.indexed, self.mask, self.has_hidden_keys
        return copy


cdef void find_batch(NameMap names, const Key* keys, int32_t count, int32_t* ids) noexcept nogil:
    for i in range(count):  # Most keys are in the first slot that is tried.
        ids[i] = max(<int32_t>(names.slots[keys[i].hash & names.mask] & names.mask) - 1, 0)
        prefetch(names.keys.items + ids[i])
    for i in range(count if names.keys.count else 0):
        prefetch(names.keys[ids[i]].data)
        prefetch(names.keys[ids[i]].data + names.keys[ids[i]].size)
    for i in range(count):
        ids[i] = names.find_key(keys[i])


cdef inline void expect_key(NameMap names, int64_t id) noexcept nogil:
    if id < names.keys.count:
        prefetch_slot(names, names.keys[id])


cdef inline bint occupy(uint32_t* slots, uint32_t mask, uint32_t hash, int32_t id) noexcept nogil:
    """Takes the first free slot, and tells whether it passed a key that may be the same."""
    cdef uint32_t at = hash & mask
    cdef bint may_repeat = False
    while slots[at]:
        may_repeat |= slots[at] ^ hash <= mask
        at = (at + 1) & mask
    slots[at] = hash & ~mask | <uint32_t>(id + 1)
    return may_repeat
