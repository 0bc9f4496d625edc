from libc.stdint cimport uint32_t


cpdef uint32_t masked_crc(data, before=*) except? 0
