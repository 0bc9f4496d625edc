"""Picks out and counts nodes by what they are."""

from libc.stdint cimport int64_t

from graphcore._core.analysis.flow cimport Flow
from graphcore._core.analysis.functions cimport add_functions_named, leaves_training_on
from graphcore._core.analysis.node_set cimport NodeSet
from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.rows cimport Rows
from graphcore._core.base.span cimport Span, bytes_of, span, spells, text_of, text_span
from graphcore._core.dims.dim cimport value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.ops.definition cimport ENTER
from graphcore._core.wire.attrs cimport COLOCATION_KEY, MIXED_KIND, NO_KIND, STRING_KIND, Attr
from graphcore._core.wire.fields cimport DT_RESOURCE, base_dtype


cdef class Census(Flow):
    def by_op(self):
        """The set of nodes of each op."""
        cdef list sets = [None] * self.ir.catalog.ops.count
        found = {}
        self.node_set(0)
        for node in range(self.count):
            op = self.ir.nodes[node].signature.op
            if sets[op.id] is None:
                sets[op.id] = found.setdefault(text_of(op.name), self.node_set(0))
            (<NodeSet>sets[op.id]).add(node)
        return {name: (<NodeSet>members).packed() for name, members in found.items()}

    def by_scope(self, classify):
        """Sets of nodes by what `classify` calls any of their scopes. It gets names less their `_12`."""
        cdef int64_t start
        cdef list sets = []
        found, words = {}, NameMap()
        self.graph.hold()
        try:
            self.node_set(0)
            for node in range(self.count):
                name, start = self.ir.names.name(node), 0
                for end in range(name.size):
                    if name.data[end] != c"/":
                        continue
                    word = words.intern(without_number(span(name.data + start, end - start)))
                    start = end + 1
                    if word == len(sets):
                        label = classify(text_of(words.name(word)))
                        if label is not None and label not in found:
                            found[label] = self.node_set(0)
                        sets.append(found.get(label))
                    if sets[word] is not None:
                        (<NodeSet>sets[word]).add(node)
        finally:
            self.graph.release()
        return {label: (<NodeSet>members).packed() for label, members in found.items()}

    def of_dtype(self, int dtype):
        """By their first output, as `scalars` is."""
        found = self.node_set(0)
        for node in range(self.count):
            row = &self.ir.nodes[node]
            if row.signature.num_outputs and base_dtype(self.ir.outputs[row.first_output].dtype) == dtype:
                found.add(node)
        return found.packed()

    def with_outputs(self):
        found = self.node_set(0)
        for node in range(self.count):
            if self.ir.nodes[node].signature.num_outputs:
                found.add(node)
        return found.packed()

    def inside_loops(self):
        """Those whose outputs have a value for each iteration, and so cannot be fetched."""
        cdef Rows[int64_t] levels
        cdef int64_t level
        found = self.node_set(0)
        for node in range(self.count):
            op, level = self.ir.nodes[node].signature.op, 0
            for i in range(self.source_starts[node], self.source_starts[node + 1]):
                if self.source_links[i].node < node:
                    level = max(level, levels[self.source_links[i].node])
            level += (op.role == ENTER) - (spells(op.name, "Exit") or spells(op.name, "RefExit"))
            levels.push(level)
            if level > 0:
                found.add(node)
        return found.packed()

    def scalars(self):
        found, refiner = self.node_set(0), self.graph.refiner
        for node in range(self.count):
            row = &self.ir.nodes[node]
            if row.signature.num_outputs and refiner.context.rank(refiner.facts[row.first_output].shape) == 0:
                found.add(node)
        return found.packed()

    def in_training_mode(self, members):
        """Those whose `is_training` is not false."""
        chosen, found, attrs = self.node_set(members), self.node_set(0), self.ir.catalog.attrs
        for node in range(self.count):
            row = &self.ir.nodes[node]
            if chosen.has(node) and leaves_training_on(attrs, row.first_attr, row.num_attrs):
                found.add(node)
        return found.packed()

    def references(self, members):
        """The names of the functions that the attrs of these nodes name."""
        chosen, names = self.node_set(members), set()
        for node in range(self.count):
            if chosen.has(node):
                row = &self.ir.nodes[node]
                add_functions_named(self.ir.catalog.attrs, row.first_attr, row.num_attrs, names)
        return names

    def referring_to(self, functions):
        found, names = self.node_set(0), set()
        cdef frozenset wanted = frozenset(functions)
        for node in range(self.count):
            row = &self.ir.nodes[node]
            add_functions_named(self.ir.catalog.attrs, row.first_attr, row.num_attrs, names)
            if names:
                if not wanted.isdisjoint(names):
                    found.add(node)
                names.clear()
        return found.packed()

    def devices(self):
        """How many nodes name each."""
        cdef Rows[int64_t] counts
        self.node_set(0)
        counts.pad(self.ir.devices.keys.count, 0)
        for node in range(self.count):
            counts[self.ir.nodes[node].device] += 1
        names = self.ir.devices
        return {text_of(names.name(id)): counts[id] for id in range(1, counts.count) if counts[id]}

    def on_device(self, str device not None):
        found, id = self.node_set(0), self.ir.devices.find(text_span(device))
        for node in range(self.count):
            if self.ir.nodes[node].device == id:
                found.add(node)
        return found.packed()

    def with_odd_colocation(self):
        """Those whose `_class` attr is anything but a list of text."""
        found, attrs = self.node_set(0), self.ir.catalog.attrs
        for node in range(self.count):
            row = &self.ir.nodes[node]
            id = attrs.find(row.first_attr, row.num_attrs, COLOCATION_KEY)
            if id != ABSENT and not lists_text(&attrs.rows[id]):
                found.add(node)
        return found.packed()

    def elements(self, members):
        """How many these constants and variables hold, by dtype number."""
        chosen, refiner, totals = self.node_set(members), self.graph.refiner, {}
        for node in range(self.count):
            row = &self.ir.nodes[node]
            if not chosen.has(node) or row.signature.num_outputs == 0:
                continue
            facts = refiner.facts[row.first_output]
            dtype, shape = base_dtype(self.ir.outputs[row.first_output].dtype), facts.shape
            if dtype == DT_RESOURCE:
                dtype = refiner.context.handle_dtype(facts.handle, 0)
                shape = refiner.context.handle_shape(facts.handle, 0)
            if refiner.context.fully_known(shape):
                totals[dtype] = totals.get(dtype, 0) + size_of(self, shape)
        return totals


cdef bint lists_text(const Attr* attr) except -1:
    if attr.kind != STRING_KIND or not attr.is_list:
        return attr.kind == NO_KIND or attr.kind == MIXED_KIND
    try:
        for i in range(attr.numbers.count):
            bytes_of(attr.spans[i]).decode()
    except UnicodeDecodeError:
        return False
    return True


cdef object size_of(Flow flow, Shape shape):
    cdef object size = 1
    for axis in range(flow.graph.refiner.context.rank(shape)):
        size *= value(flow.graph.refiner.context.at(shape, axis))
    return size


cdef inline Span without_number(Span word) noexcept:
    size = word.size
    while size and c"0" <= word.data[size - 1] <= c"9":
        size -= 1
    return span(word.data, size - (0 < size < word.size and word.data[size - 1] == c"_"))
