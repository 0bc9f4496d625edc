from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "base/bits.h" namespace "graphcore" nogil:
    bint add_overflows(int64_t a, int64_t b, int64_t* sum)
    bint multiply_overflows(int64_t a, int64_t b, int64_t* product)
    void prefetch(const void* address)
    bint is_ascii(const uint8_t* bytes, int64_t size)
    bint same_bytes(const uint8_t* a, const uint8_t* b, int64_t size)
    uint32_t hash_word(uint64_t word, const uint64_t* secrets)
    uint32_t hash_bytes(const uint8_t* bytes, int64_t size, const uint64_t* secrets)
    uint32_t hash_ending(const uint8_t* bytes, int64_t size)


cdef inline int64_t floor_divide(int64_t a, int64_t b) noexcept nogil:
    """Python's `//`. The divisor is not 0."""
    if b == -1:
        return -a  # the machine's division traps on the least integer
    return a // b - (a % b != 0 and (a < 0) != (b < 0))


cdef inline int64_t floor_modulo(int64_t a, int64_t b) noexcept nogil:
    return a - floor_divide(a, b) * b
