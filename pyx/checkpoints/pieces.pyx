"""Puts a tensor, or a part of it, together from its stored pieces. Damage raises ValueError."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.buffers cimport view_span
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport bytes_of
from graphcore._core.checkpoints.entries cimport SLICES, Entry
from graphcore._core.checkpoints.regions cimport Extent, read_slice_spec
from graphcore._core.ops.tensor_values cimport MAX_ARRAY_RANK, element_count
from graphcore._core.tensors.arrays cimport numpy, numpy_dtype
from graphcore._core.wire.reader cimport next_bytes, read
from graphcore._core.wire.writer cimport Writer

from bisect import bisect_left, bisect_right
from itertools import accumulate


cdef enum:
    SMALL_CLAIM = 1 << 16  # Allocating this much does no harm, and reading the pieces finds any fault.


@cython.final
cdef class Pieces:
    """A tensor that is not partitioned has one piece. Nothing changes later, so threads can share this.

    The pieces are sorted along the axis that is cut most often, so a look-up does not visit them all.
    """

    cdef object table
    cdef str name
    cdef Entry whole
    cdef int rank, axis
    cdef list keys  # Each piece's entry lies under this key.
    cdef Rows[Extent] extents  # Each piece has one for each axis.
    cdef list order  # These are the numbers of the pieces, sorted by their starts along the axis.
    cdef list starts, furthest_stops  # These go with `order`.

    def __cinit__(self, table, str name not None):
        self.table, self.name, self.whole = table, name, table.entry(name)
        self.rank, self.keys = len(self.whole.shape), []
        self.list_pieces(name.encode("utf-8", "surrogateescape"))
        starts, stops = self.choose_axis()
        self.order = sorted(range(len(self.keys)), key=starts.__getitem__)
        self.starts = [starts[piece] for piece in self.order]
        self.furthest_stops = list(accumulate([stops[piece] for piece in self.order], max))

    def __reduce__(self):
        return Pieces, (self.table, self.name)

    def read(self, shards, tuple region not None, room=None):
        """Returns a region as an array. Numbers go into `room`, if it is given, which has their size."""
        cdef Extent[MAX_ARRAY_RANK] wanted
        if len(region) != self.rank:
            raise ValueError(f"The region has {len(region)} axes, and the tensor has {self.rank}.")
        for axis in range(self.rank):
            wanted[axis] = Extent(region[axis].start, len(region[axis]))
        shape, entries = self.sizes_of(wanted), self.overlapping(wanted)
        self.require_stored(shards, entries, element_count(shape))
        if not (self.cover_in_series(entries, wanted) or self.cover_in_any_way(entries, wanted)):
            raise uncovered()
        dtype = self.whole.dtype()
        element = numpy_dtype(dtype)
        array = numpy().empty(shape, element) if room is None else numpy().ndarray(shape, element, room)
        content = array.reshape(-1).view("u1") if dtype.size else None
        for piece, entry in entries.items():
            stored = self.extents_of(piece)
            start = self.run_start(stored, wanted) if dtype.size else -1
            if start >= 0:
                shards.read(entry, content[start * dtype.size:])
            else:
                array[self.shared(stored, wanted)] = shards.read(entry)[self.shared(wanted, stored)]
        return array

    cdef int list_pieces(self, bytes name) except -1:
        if not self.whole.is_partitioned:
            self.keys.append(name)
            for size in self.whole.shape:
                self.extents.push(Extent(0, size))
            return 0
        cdef Writer spelled = Writer()
        entry, seen = self.table.value(name), set()
        r = read(view_span(entry))
        while next_bytes(&r, SLICES):
            read_slice_spec(r.bytes, name, self.whole.shape, &self.extents, spelled)
            key = bytes_of(spelled.written())
            if key in seen:
                self.extents.count -= self.rank
            else:
                seen.add(key)
                self.keys.append(key)
        return 0

    cdef tuple choose_axis(self):
        """Returns where each piece starts and stops along that axis. A scalar counts as one element long."""
        count, most_cuts = len(self.keys), 0
        if not self.rank:
            return [0] * count, [1] * count
        for axis in range(self.rank):
            cuts = len({self.extents_of(piece)[axis].start for piece in range(count)})
            if cuts > most_cuts:
                self.axis, most_cuts = axis, cuts
        starts = [self.extents_of(piece)[self.axis].start for piece in range(count)]
        return starts, [stop_of(self.extents_of(piece)[self.axis]) for piece in range(count)]

    cdef dict overlapping(self, const Extent* wanted):
        """Maps the number of each piece that has a part of the region to its entry, in the sorted order."""
        cdef Entry entry
        along = wanted[self.axis] if self.rank else Extent(0, 1)
        first, end = bisect_right(self.furthest_stops, along.start), bisect_left(self.starts, stop_of(along))
        entries = {}
        for piece in self.order[first:end]:
            stored = self.extents_of(piece)
            for axis in range(self.rank):
                if overlap(stored[axis], wanted[axis]).length <= 0:
                    break
            else:
                entry = self.table.piece(self.keys[piece])
                if entry is None:
                    raise ValueError("The index lists a piece that it has no entry for.")
                if entry.dtype_number != self.whole.dtype_number or entry.shape != self.sizes_of(stored):
                    raise ValueError("A piece's dtype or shape does not suit the whole.")
                entries[piece] = entry
        return entries

    cdef int require_stored(self, shards, dict entries, wanted_count) except -1:
        """Holds the sizes that the index claims against the real files, before anything is allocated."""
        cdef Entry entry
        cdef object size = 0, count = 0, available = 0
        shard_ids = set()
        for entry in entries.values():
            size, count = size + abs(<object>entry.size), count + element_count(entry.shape)
            shard_ids.add(entry.shard_id)
        claimed = max(size, count * max(self.whole.dtype().size, 1))
        for shard_id in shard_ids if claimed > SMALL_CLAIM else ():
            available += shards.size(shard_id)
        if claimed > max(available, SMALL_CLAIM):
            for shard_id in shard_ids:
                shards.require_downloaded(shard_id)
            raise ValueError(f"A shard is cut short: the pieces need {claimed} bytes, and have {available}.")
        if count < wanted_count:
            raise uncovered()
        return 0

    cdef bint cover_in_series(self, dict entries, const Extent* wanted) except -1:
        """Tells whether the pieces that span all other axes leave no gap along the sorted one."""
        if not self.rank:
            return False
        reached = wanted[self.axis].start
        for piece in entries:
            stored = self.extents_of(piece)
            for axis in range(self.rank):
                if axis != self.axis and overlap(stored[axis], wanted[axis]).length < wanted[axis].length:
                    break
            else:
                if stored[self.axis].start <= reached:
                    reached = max(reached, stop_of(stored[self.axis]))
        return reached >= stop_of(wanted[self.axis])

    cdef bint cover_in_any_way(self, dict entries, const Extent* wanted) except -1:
        """Tells whether each element of the region lies in some piece. That takes a byte for each."""
        is_filled = numpy().zeros(self.sizes_of(wanted), "?")
        for piece in entries:
            is_filled[self.shared(self.extents_of(piece), wanted)] = True
        return is_filled.all()

    cdef int64_t run_start(self, const Extent* stored, const Extent* wanted) noexcept:
        """Returns the element of the result where a piece starts, if it all goes there as one run, or -1."""
        cdef int64_t start = 0
        cdef bint is_spread = False  # The piece has several elements along an earlier axis.
        for axis in range(self.rank):
            length = stored[axis].length
            if overlap(stored[axis], wanted[axis]).length < length:
                return -1
            if is_spread and length < wanted[axis].length:
                return -1
            start = start * wanted[axis].length + stored[axis].start - wanted[axis].start
            is_spread |= length > 1
        return start

    cdef tuple shared(self, const Extent* other, const Extent* outer):
        """Returns the index that selects what both regions have, from an array that holds `outer`."""
        index = []
        for axis in range(self.rank):
            part = overlap(other[axis], outer[axis])
            index.append(slice(part.start - outer[axis].start, stop_of(part) - outer[axis].start))
        return tuple(index)

    cdef tuple sizes_of(self, const Extent* region):
        return tuple([region[axis].length for axis in range(self.rank)])

    cdef inline const Extent* extents_of(self, int32_t piece) noexcept:
        return self.extents.items + <int64_t>piece * self.rank


cdef inline int64_t stop_of(Extent extent) noexcept:
    return extent.start + extent.length


cdef inline Extent overlap(Extent first, Extent second) noexcept:
    """Its length is zero or less if the two have nothing in common."""
    start = max(first.start, second.start)
    return Extent(start, min(stop_of(first), stop_of(second)) - start)


cdef object uncovered():
    return ValueError("The stored pieces do not cover all that was asked for.")
