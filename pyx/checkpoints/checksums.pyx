"""The checksum that guards a checkpoint's blocks and tensors."""

import google_crc32c

cdef object extend = google_crc32c.extend


cpdef uint32_t masked_crc(data, before=None) except? 0:
    """The CRC-32C of `before` and then `data`, rotated and offset as it is in the files.

    Each is a bytes object or a contiguous array.
    """
    cdef uint32_t crc = extend(0 if before is None else extend(0, before), data)
    return (crc >> 15 | crc << 17) + 0xA282EAD8u
