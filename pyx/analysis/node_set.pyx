"""Sets of nodes, which Python holds as the bits of an int."""

cimport cython
from libc.string cimport memcpy

from graphcore._core.base.span cimport bytes_of, bytes_span, span


@cython.final
cdef class NodeSet:
    cdef object packed(self):
        return int.from_bytes(bytes_of(span(self.bits.items, self.bits.count)), "little")


cdef NodeSet unpacked(members, int32_t num_nodes):
    result = NodeSet()
    everything = (<object>1 << <object>num_nodes) - 1
    cdef bytes data = (everything & members).to_bytes(num_nodes // 8 + 1, "little")
    memcpy(result.bits.extend(len(data)), bytes_span(data).data, len(data))
    return result
