"""Which nodes read a tensor. It is worked out on demand, and catches up as the graph grows."""

cimport cython

from graphcore._core.base.names cimport ABSENT


@cython.final
cdef class ReaderIndex:
    cdef list readers_of(self, IrGraph ir, int32_t tensor):
        self.last_readings.pad(ir.outputs.count, ABSENT)
        while self.indexed < ir.nodes.count:
            self.readings.reserve(ir.nodes[self.indexed].signature.num_inputs)
            for i in range(ir.nodes[self.indexed].signature.num_inputs):
                source = ir.input(self.indexed, i)
                if source != ABSENT:
                    earlier = self.last_readings[source]
                    self.last_readings[source] = self.readings.push(Reading(self.indexed, earlier))
            self.indexed += 1
        nodes = []
        reading = self.last_readings[tensor]
        while reading != ABSENT:
            nodes.append(self.readings[reading].node)
            reading = self.readings[reading].earlier
        nodes.reverse()
        return nodes

    cdef void forget(self) noexcept:
        self.last_readings.count = self.readings.count = self.indexed = 0
