from libc.stdint cimport int64_t


# Faults in the huge pages of memory that another thread is about to fill. It overwrites a few of the bytes.
cdef void claim_pages(void* start, int64_t size) noexcept nogil
