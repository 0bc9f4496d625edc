"""Reads the records of a TFRecord file from a buffered stream."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from graphcore._core.checkpoints.checksums cimport masked_crc

import os

from graphcore import errors
from graphcore.files.local_files import translated_error


cdef enum:
    LENGTH_SIZE = 8
    CHECKSUM_SIZE = 4
    HEADER_SIZE = 12
    LARGEST_TRUSTED = 1 << 18  # A longer record is held against the size of the file before it is allocated.


cdef class RecordReader:
    """A damaged or unfinished record raises DataLossError, and is tried again by the next call."""

    cdef object stream, read
    cdef bytes sound_header  # The records of one file often have the same size.

    def __init__(self, stream):
        self.stream, self.read = stream, stream.read

    def __iter__(self):
        return self

    def __next__(self):
        try:
            return self.next_record()
        except OSError as error:
            raise translated_error(error, self.stream.name) from None

    cdef bytes next_record(self):
        cdef uint64_t size = 0
        cdef bytes header = self.read(HEADER_SIZE), content = b"", checksum = b""
        if not header:
            raise StopIteration
        if header == self.sound_header or is_checksum(header[LENGTH_SIZE:], header[:LENGTH_SIZE]):
            self.sound_header = header
            memcpy(&size, <const char*>header, LENGTH_SIZE)
            if size <= LARGEST_TRUSTED or size <= os.fstat(self.stream.fileno()).st_size:
                content, checksum = self.read(size), self.read(CHECKSUM_SIZE)
                if <uint64_t>len(content) == size and is_checksum(checksum, content):
                    return content
        self.stream.seek(-len(header) - len(content) - len(checksum), os.SEEK_CUR)
        raise errors.DataLossError(None, None, f"A record of {self.stream.name} is damaged or cut short.")


cdef bint is_checksum(bytes stored, bytes content) except -1:
    cdef uint32_t number = 0
    if len(stored) != CHECKSUM_SIZE:
        return False
    memcpy(&number, <const char*>stored, CHECKSUM_SIZE)
    return number == masked_crc(content)
