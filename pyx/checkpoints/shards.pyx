"""The data files of a checkpoint, which hold its tensors end to end. Damage raises ValueError."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from graphcore._core.base.span cimport bytes_of, bytes_span, span
from graphcore._core.checkpoints.checksums cimport extend_crc, mask, masked_crc
from graphcore._core.checkpoints.entries cimport Entry
from graphcore._core.ops.tensor_values cimport element_count, unpack_strings
from graphcore._core.tensors.arrays cimport memory_of, numpy_dtype, string_array
from graphcore._core.wire.fields cimport DT_STRING
from graphcore._core.wire.writer cimport Writer

import os

import numpy

from graphcore import errors
from graphcore.files.local_files import translated_errors
from graphcore.files.sniffing import failed_download

cdef object empty = numpy.empty, ndarray = numpy.ndarray


cdef enum:
    # Opening a file costs more than reading a small tensor, so its neighbours are read with it. A window
    # holds all the small tensors that start within one stride of a shard.
    SMALL = 1 << 14
    STRIDE = 1 << 16
    MAX_WINDOWS = 16
    CHUNK = 1 << 18  # A large tensor is read in such chunks, so that its checksum finds each in the cache.
    HEAD_SIZE = 512
    LENGTHS_CHECKSUM_SIZE = 4


@cython.final
cdef class Shards:
    """Holds no file open, so threads can share it."""

    cdef str prefix
    cdef int count
    cdef bint is_big_endian
    cdef list windows  # Each place in a shard has one slot, which holds bytes or None.
    cdef int[MAX_WINDOWS] shard_ids
    cdef int64_t[MAX_WINDOWS] offsets

    def __cinit__(self, str prefix not None, int count, bint is_big_endian=False):
        self.prefix, self.count, self.windows = prefix, count, [None] * MAX_WINDOWS
        self.is_big_endian = is_big_endian

    def __reduce__(self):
        return Shards, (self.prefix, self.count, self.is_big_endian)

    def size(self, int shard_id):
        return os.path.getsize(self.path(shard_id))

    def require_size(self, int shard_id, size):
        if self.size(shard_id) < size:
            self.require_downloaded(shard_id)
            path = self.path(shard_id)
            raise ValueError(f"The shard {path} is cut short: it has {self.size(shard_id)} of {size} bytes.")

    def drop_windows(self):
        """Makes the next reads come from the files."""
        self.windows = [None] * MAX_WINDOWS

    def read(self, Entry entry not None, room=None):
        """Numbers are read straight into the start of `room`, if that buffer is given."""
        cdef uint32_t crc = 0
        dtype, count = entry.dtype(), element_count(entry.shape)
        if dtype.as_datatype_enum != DT_STRING and entry.size != count * dtype.size:
            raise ValueError(f"The index gives {entry.size} bytes to {count} elements of {dtype.name}.")
        try:
            if dtype.as_datatype_enum == DT_STRING:
                return self.read_strings(entry, count).reshape(entry.shape)
            array = self.read_array(entry, entry.shape, numpy_dtype(dtype), room, &crc)
            self.verify(entry, mask(crc))
            if self.is_big_endian:  # Each half of a complex number is swapped alone.
                array.reshape(-1).view(f"u{dtype.real_dtype.size}").byteswap(inplace=True)
            return array
        except ValueError:
            self.drop_windows()
            self.require_downloaded(entry.shard_id)
            raise

    def require_downloaded(self, int shard_id):
        """Names the cause if a shard that seems damaged is a Git LFS pointer or a web page."""
        path = self.path(shard_id)
        with translated_errors(path), open(path, "rb") as stream:
            description = failed_download(stream.read(HEAD_SIZE))
        if description:
            raise ValueError(f"The shard {path} is {description}.")

    cdef str path(self, int shard_id):
        if not 0 <= shard_id < self.count:
            raise ValueError(f"The index points to shard {shard_id}, but counts only {self.count}.")
        path = f"{self.prefix}.data-{shard_id:05}-of-{self.count:05}"
        if not os.path.isfile(path):
            raise errors.NotFoundError(None, None, f"The checkpoint's shard {path} is missing.")
        return path

    cdef object read_array(self, Entry entry, shape, element, room, uint32_t* crc):
        """Also computes the checksum of the bytes, unless `crc` is NULL."""
        cdef int64_t start
        if 0 < entry.size <= SMALL and entry.offset >= 0:
            start = entry.offset % STRIDE
            window = self.window(entry, entry.offset - start)
            if start + entry.size > len(window):
                raise self.cut_short(entry)
            array = new_array(shape, element, room)
            stored = span(bytes_span(window).data + start, entry.size)
            memcpy(<void*>memory_of(array).data, stored.data, stored.size)
            if crc != NULL:  # Where google-crc32c is not compiled, it takes no array but one of bytes.
                crc[0] = extend_crc(0, bytes_of(stored))
            return array
        path = self.path(entry.shard_id)
        with translated_errors(path), open(path, "rb", 0) as stream:
            self.require_stored(entry, stream)
            array = new_array(shape, element, room)
            stream.seek(entry.offset)
            content, start = array.reshape(-1).view("u1"), 0
            while start < entry.size:
                PyErr_CheckSignals()
                count = stream.readinto(content[start:start + CHUNK])
                if not count:
                    raise self.cut_short(entry)
                if crc != NULL:
                    crc[0] = extend_crc(crc[0], content[start:start + count])
                start += count
        return array

    cdef bytes window(self, Entry entry, int64_t offset):
        slot = <uint64_t>(offset // STRIDE + 5 * <int64_t>entry.shard_id) % MAX_WINDOWS
        window = self.windows[slot]
        if window is None or self.offsets[slot] != offset or self.shard_ids[slot] != entry.shard_id:
            path = self.path(entry.shard_id)
            with translated_errors(path), open(path, "rb", 0) as stream:
                self.require_stored(entry, stream)
                stream.seek(offset)
                window = stream.read(STRIDE + SMALL)
            self.windows[slot], self.offsets[slot], self.shard_ids[slot] = window, offset, entry.shard_id
        return window

    cdef int require_stored(self, Entry entry, stream) except -1:
        cdef int64_t size = os.fstat(stream.fileno()).st_size
        if not (0 <= entry.offset <= size and 0 <= entry.size <= size - entry.offset):
            raise self.cut_short(entry)
        return 0

    cdef object cut_short(self, Entry entry):
        lacking = f"it lacks bytes {entry.offset} to {<object>entry.offset + entry.size}"
        return ValueError(f"The shard {self.path(entry.shard_id)} is cut short: {lacking}.")

    cdef object read_strings(self, Entry entry, count):
        cdef int64_t lengths_end = 0
        cdef uint64_t length
        data = self.read_array(entry, entry.size, "u1", None, NULL)
        try:
            # A checksum of the lengths alone lies between them and the strings; the entry's covers it too.
            strings = unpack_strings(memory_of(data), count, LENGTHS_CHECKSUM_SIZE, &lengths_end)
        except ValueError as error:
            raise ValueError(f"The shard {self.path(entry.shard_id)} is damaged. {error}") from None
        # The checksum takes each length as four bytes, or as eight if it needs them.
        lengths = Writer()
        lengths.grow(4 * len(strings))
        for text in strings:
            length = bytes_span(<bytes>text).size
            width = 8 if length >> 32 else 4
            if self.is_big_endian:
                swapped = (<object>length).to_bytes(width, "big")
                lengths.raw(bytes_span(swapped))
            else:
                lengths.raw(span(&length, width))
        self.verify(entry, masked_crc(data[lengths_end:], bytes_of(lengths.written())))
        return string_array(strings)

    cdef int verify(self, Entry entry, uint32_t checksum) except -1:
        if checksum != entry.checksum:
            raise ValueError(f"The shard {self.path(entry.shard_id)} is damaged: a checksum does not match.")
        return 0


cdef object new_array(shape, element, room):
    return empty(shape, element) if room is None else ndarray(shape, element, room)
