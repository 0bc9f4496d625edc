"""Decodes the messages of a V1 checkpoint. Damage raises ValueError."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.buffers cimport borrowed_view, view_span
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, bytes_of
from graphcore._core.checkpoints.entries cimport SHARD_ID, SLICES, Entry
from graphcore._core.checkpoints.regions cimport Extent, read_slice_spec
from graphcore._core.ops.tensor_values cimport element_count, sizes_in
from graphcore._core.tensors.arrays cimport numpy, numpy_dtype, string_array
from graphcore._core.tensors.writing cimport write_dtype_and_shape
from graphcore._core.views.dtype cimport DType, dtype_of
from graphcore._core.wire.fields cimport TENSOR_STRINGS
from graphcore._core.wire.reader cimport bytes_field, next_bytes, number_field, read
from graphcore._core.wire.validation cimport require_intact
from graphcore._core.wire.writer cimport Writer

from graphcore._core.base.limits import MAX_V1_EXPANSION, MAX_V1_SLICES
from graphcore._core.ops.tensor_values import unpack_numbers_into


cdef enum:  # These are fields of SavedTensorSlices, and of the messages within it.
    META = 1
    META_TENSOR = 1
    TENSOR_NAME = 1
    TENSOR_SHAPE = 2
    TENSOR_TYPE = 3
    TENSOR_SLICE = 4
    DATA = 2
    DATA_TENSOR = 3


@cython.final
cdef class SliceIndex:
    """Collects the slices that the files list as an index of the V2 kind, in which each slice is a shard."""

    cdef readonly list keys  # Each slice lies under this key in its own file.
    cdef dict rows  # Each key of the index has a serialised BundleEntryProto.
    cdef dict kinds  # Each tensor has a dtype and a shape.
    cdef dict partitioned  # Each tensor that is in pieces has a Writer with its entry so far.
    cdef Rows[Extent] extents
    cdef Writer key, entry
    cdef int64_t last_allowed, room  # These limit the number of the file's slices, and their sizes.

    def __cinit__(self):
        self.keys, self.rows, self.kinds, self.partitioned = [], {}, {}, {}
        self.key, self.entry = Writer(), Writer()

    def add_file(self, memoryview header not None, file_size):
        """Takes a file's first entry. Raises TypeError for a number that is no dtype."""
        self.last_allowed, self.room = len(self.keys) + MAX_V1_SLICES, MAX_V1_EXPANSION * file_size
        tensors = read(bytes_field(view_span(header), META))
        while next_bytes(&tensors, META_TENSOR):
            self.add_tensor(tensors.bytes)
        require_intact(&tensors)

    def finish(self):
        """Returns the rows of the index. A slice that is a whole tensor wins over that tensor's pieces."""
        for name, entry in self.partitioned.items():
            self.rows.setdefault(name, bytes_of((<Writer>entry).written()))
        return self.rows

    cdef int add_tensor(self, Span tensor) except -1:
        name = bytes_of(bytes_field(tensor, TENSOR_NAME))
        dtype = dtype_of(<int32_t>number_field(tensor, TENSOR_TYPE))
        shape = sizes_in(bytes_field(tensor, TENSOR_SHAPE))
        kind = dtype, shape
        if self.kinds.setdefault(name, kind) != kind:
            raise ValueError(f"The slices of {name!r} differ in dtype or shape.")
        r = read(tensor)
        while next_bytes(&r, TENSOR_SLICE):
            self.add_slice(r.bytes, name, dtype, shape)
        return require_intact(&r)

    cdef int add_slice(self, Span stored, bytes name, DType dtype, tuple shape) except -1:
        if len(self.keys) == self.last_allowed:
            raise ValueError(f"It lists more than {MAX_V1_SLICES:,} slices.")
        self.extents.count = 0
        read_slice_spec(stored, name, shape, &self.extents, self.key)
        sizes = tuple([self.extents[axis].length for axis in range(len(shape))])
        claimed = element_count(sizes) + self.key.size
        if claimed > self.room:
            raise ValueError("It lists more than a file of its size can hold.")
        self.room -= claimed
        key = bytes_of(self.key.written())
        self.entry.size = 0
        write_dtype_and_shape(self.entry, dtype, sizes)  # An entry starts as a tensor does.
        self.entry.number_field(SHARD_ID, len(self.keys))
        self.rows[name if sizes == shape else key] = bytes_of(self.entry.written())
        self.keys.append(key)
        if sizes != shape:
            if name not in self.partitioned:
                self.partitioned[name] = Writer()
                write_dtype_and_shape(self.partitioned[name], dtype, shape)
            (<Writer>self.partitioned[name]).bytes_field(SLICES, stored)
        return 0


def read_slice(memoryview stored not None, Entry entry not None, room=None):
    """A stored slice lists all its values, but has neither a dtype nor a shape of its own."""
    dtype, count = entry.dtype(), element_count(entry.shape)
    tensor = bytes_field(bytes_field(view_span(stored), DATA), DATA_TENSOR)
    if not dtype.size:
        strings, r = [], read(tensor)
        while next_bytes(&r, TENSOR_STRINGS):
            strings.append(bytes_of(r.bytes))
        require_count(len(strings), count)
        return string_array(strings).reshape(entry.shape)
    array = numpy().ndarray(entry.shape, numpy_dtype(dtype), room)
    content = memoryview(array.reshape(-1).view("u1"))
    size = unpack_numbers_into(borrowed_view(tensor, stored), entry.dtype_number, content)
    require_count(size / dtype.size if size % dtype.size else size // dtype.size, count)
    return array


cdef int require_count(listed, count) except -1:
    if listed != count:
        raise ValueError(f"A slice has {listed} values for {count} elements.")
    return 0
