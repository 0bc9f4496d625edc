"""Picks out, follows and counts the nodes of a graph or of a function's body.

Python holds a set of nodes as an int with a bit for each node, and so has &, | and ~ for free.
Where it holds many small sets, each is a list of ids.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memchr, memcpy

from graphcore._core.analysis.comparison cimport label, same_node
from graphcore._core.analysis.weights cimport parameters_in
from graphcore._core.base.bits cimport prefetch
from graphcore._core.base.names cimport ABSENT, NameMap
from graphcore._core.base.span cimport Span, bytes_of, bytes_span, same, span, text_of, text_span
from graphcore._core.infer.frame cimport Facts
from graphcore._core.ir.attrs cimport colocation, find_attr, given_attr
from graphcore._core.ir.order cimport is_back_edge, ordered
from graphcore._core.ir.walks cimport ALL_EDGES, DATA_EDGES
from graphcore._core.ops.dtypes cimport element_size
from graphcore._core.ops.traits cimport ENTER, EXIT
from graphcore._core.wire.attrs cimport BOOL_KIND, COLOCATION_KEY, FUNC_KIND, MIXED_KIND, NO_KIND
from graphcore._core.wire.fields cimport FUNC_NAME, base_dtype
from graphcore._core.wire.reader cimport bytes_field

ctypedef bint (*Test)(Census census, int32_t node, int64_t wanted) except -1


cdef enum:
    FEW_NODES = 32  # Sorting costs less than a scan if a set has under one in so many nodes.


cdef struct Scope:
    int64_t end  # This is the offset in a name after the scope's slash.
    int32_t word


cdef object packed(NodeSet nodes):
    return int.from_bytes(bytes_of(span(nodes.bits.items, nodes.bits.count)), "little")


cdef class Census:
    def __cinit__(self, Workspace graph not None, str function=None):
        graph._require_sound()
        self.graph, self.ir = graph, graph.ir
        if function is not None:
            with graph.lock:
                self.ir = graph.module.body_of(graph.module.function_named(function))
        self.count, self.revision, operations = self.ir.nodes.count, self.ir.revision, NodeSet(self.ir)
        for node in range(self.count):
            if self.ir.is_operation(node):
                operations.add(node)
        self.everything = packed(operations)

    cdef NodeSet node_set(self, members):
        nodes = NodeSet(self.ir)
        self.graph.wait()
        if self.ir.nodes.count < self.count:
            raise RuntimeError("the import that added these nodes was undone")
        if isinstance(members, list):
            for id in <list>members:
                if not 0 <= <int64_t>id < self.count:
                    raise IndexError(f"there is no node {id}")
                nodes.add(id)
            return nodes
        chosen = self.everything & members
        cdef bytes bits = chosen.to_bytes(self.count // 8 + 1, "little")
        data = bytes_span(bits)
        if self.ir.revision != self.revision:  # Some nodes may have been removed since.
            for node in range(self.count):
                if data.data[node >> 3] >> (node & 7) & 1:
                    nodes.add(node)
            return nodes
        memcpy(nodes.bits.extend(data.size), data.data, data.size)
        listed = nodes.members.extend(chosen.bit_count() + 1)
        nodes.members.count -= 1
        for byte in range(data.size):
            for bit in range(8 if data.data[byte] else 0):
                listed[0] = 8 * byte + bit
                listed += data.data[byte] >> bit & 1
        return nodes

    cdef NodeSet in_order(self, members):
        chosen = self.node_set(members)
        count = ordered(self.ir)
        # Without positions the rows are in order already.
        if not self.ir.positions.count or chosen.members.count < 2:
            return chosen
        if chosen.members.count < count // FEW_NODES:
            positions = sorted([self.ir.position(node) for node in chosen.members])
            for index in range(chosen.members.count):
                chosen.members[index] = self.ir.node_at(positions[index])
        else:
            chosen.members.count = 0
            for position in range(count):
                if chosen.has(self.ir.node_at(position)):
                    chosen.members.push(self.ir.node_at(position))
        return chosen

    cdef int measure_depths(self) except -1:
        if self.depths.count < self.count:
            nodes = self.in_order(-1)
            self.depths.pad(self.ir.nodes.count, 0)
            for node in nodes.members:
                for index in range(self.ir.nodes[node].num_inputs):
                    if not is_back_edge(self.ir, node, index):
                        source = self.ir.source(node, index)
                        self.depths[node] = max(self.depths[node], self.depths[source] + 1)
        return 0

    def of(self, operations):
        """Gives the set of these operations."""
        found = self.node_set(0)
        for op in operations:
            if op.graph is not self.graph or not 0 < op._id <= self.count:
                raise ValueError(f"{op!r} is not of this graph.")
            found.add(op._id - 1)
        return packed(found)

    def ids(self, members):
        chosen = self.node_set(members)
        return [node for node in chosen.members]

    def operations(self, members):
        chosen = self.in_order(members)
        return [(<object>self.graph)._operation_at(node) for node in chosen.members]

    def labels(self, members):
        """Gives the name and op of each node, in the order of `operations`."""
        chosen = self.in_order(members)
        return [label(self.ir, node) for node in chosen.members]

    def depths_of(self, members):
        """Gives the depth of each node, in the order of `operations`."""
        self.measure_depths()
        chosen = self.in_order(members)
        return [self.depths[node] for node in chosen.members]

    def deepest(self, members, Py_ssize_t most):
        """Gives at most that many nodes. Of equally deep ones it takes the earliest."""
        cdef Rows[int32_t] room  # For each depth it first counts the nodes, and then how many to take.
        self.measure_depths()
        chosen, found = self.in_order(members), NodeSet(self.ir)
        room.pad(self.count, 0)
        for node in chosen.members:
            room[self.depths[node]] += 1
        for depth in range(self.count - 1, -1, -1):
            room[depth] = min(<Py_ssize_t>room[depth], most)
            most -= room[depth]
        for node in chosen.members:
            if room[self.depths[node]] > 0:
                room[self.depths[node]] -= 1
                found.add(node)
        return packed(found)

    def readers(self, members, bint control=False):
        """Gives the nodes with a data input from these. With `control`, any input counts."""
        chosen, found = self.node_set(members), NodeSet(self.ir)
        for node in chosen.members:
            found.add_readers(node, ALL_EDGES if control else DATA_EDGES)
        return packed(found) & self.everything

    def sources(self, members, bint control=False):
        """Gives the nodes that these read. With `control`, any input counts."""
        chosen, found = self.node_set(members), NodeSet(self.ir)
        found.bits.pad(self.ir.nodes.count // 8 + 1, 0)  # Only the bits are needed, and not the members.
        for node in chosen.members:
            row = &self.ir.nodes[node]
            for edge in self.ir.edges.run(row.first_edge, row.num_inputs if control else row.num_data):
                if edge.node != ABSENT:
                    found.bits[edge.node >> 3] |= 1 << (edge.node & 7)
        return packed(found) & self.everything

    def downstream(self, members, within=-1, bint control=False):
        """Gives these nodes, and all that they lead to on paths that stay `within` a set."""
        found = bounded(self, members, within)
        found.spread_downstream(ALL_EDGES if control else DATA_EDGES)
        return packed(found) & self.everything

    def upstream(self, members, within=-1, bint control=False):
        """Gives these nodes, and all that lead to them on paths that stay `within` a set."""
        found = bounded(self, members, within)
        found.spread_upstream(ALL_EDGES if control else DATA_EDGES)
        return packed(found) & self.everything

    def count_ops(self, members=-1):
        """Counts these nodes by op."""
        cdef Rows[int64_t] counts
        cdef Rows[int32_t] ops
        nodes, found = self.in_order(members), {}
        for node in nodes.members:
            id = self.ir.op(node).id
            counts.pad(id + 1, 0)
            if counts[id] == 0:
                ops.push(id)
            counts[id] += 1
        for id in ops:
            name = text_of(self.ir.catalog.ops[id].name)
            found[name] = found.get(name, 0) + counts[id]
        return found

    def of_ops(self, names):
        cdef Rows[char] verdicts  # It has 1 or 0 for each op that has been met, and otherwise 2.
        cdef frozenset wanted = frozenset(names)
        found = self.node_set(0)
        for node in range(self.count if wanted else 0):
            op = self.ir.op(node)
            if op.id >= verdicts.count or verdicts[op.id] == 2:
                verdicts.pad(op.id + 1, 2)
                verdicts[op.id] = text_of(op.name) in wanted
            if verdicts[op.id] and self.ir.is_operation(node):
                found.add(node)
        return packed(found)

    def by_scope(self, classify):
        """Groups nodes by what `classify` calls any of their scopes. It gets each without a suffix `_12`."""
        cdef Rows[Scope] scopes  # It has those of the latest node, which the next one mostly shares.
        cdef Span name = span(NULL, 0)
        cdef list sets = []
        found, words, names = {}, NameMap(), self.ir.names
        with self.graph.lock:
            nodes = self.node_set(-1)
            for node in nodes.members:
                prefetch(names.name(min(node + 16, self.count - 1)).data)  # Names lie far apart in the file.
                previous, name = name, names.name(node)
                start = keep_shared_scopes(&scopes, previous, name)
                while start < name.size:
                    slash = <const uint8_t*>memchr(name.data + start, c"/", name.size - start)
                    if slash == NULL:
                        break
                    word = words.intern(without_number(span(name.data + start, slash - name.data - start)))
                    start = slash - name.data + 1
                    scopes.push(Scope(start, word))
                    if word == len(sets):
                        kind = classify(text_of(words.name(word)))
                        sets.append(None if kind is None else found.setdefault(kind, NodeSet(self.ir)))
                for scope in scopes:
                    if sets[scope.word] is not None:
                        (<NodeSet>sets[scope.word]).add(node)
        return {kind: packed(members) for kind, members in found.items()}

    def of_dtype(self, int dtype):
        """Gives the nodes of a dtype. Like `scalars`, it goes by a node's first output."""
        return select(self, -1, has_dtype, dtype)

    def with_outputs(self):
        return select(self, -1, has_dtype, ABSENT)

    def scalars(self, members=-1):
        return select(self, members, has_rank, 0)

    def with_attr(self, members, str key not None):
        id = self.ir.attrs.keys.find(text_span(key))
        return 0 if id == ABSENT else select(self, members, has_attr, id)

    def in_training_mode(self, members):
        """Gives the nodes whose `is_training` is not false."""
        return select(self, members, leaves_training_on, 0)

    def with_odd_colocation(self):
        """Gives the nodes whose `_class` attr is anything but a list of text."""
        return select(self, -1, has_odd_colocation, 0)

    def name_clashes(self):
        """Gives the nodes that differ from an earlier node of the same name."""
        found = self.node_set(0)
        for node in self.ir.namesakes:
            first = self.ir.find(self.ir.names.name(node))
            if self.ir.is_operation(first) and not same_node(self.ir, first, self.ir, node):
                found.add(node)
        return packed(found)

    def inside_loops(self):
        """Gives the nodes whose outputs have a value for each iteration, and so cannot be fetched."""
        cdef Rows[int32_t] levels
        nodes, found = self.in_order(-1), NodeSet(self.ir)
        levels.pad(self.ir.nodes.count, 0)
        for node in nodes.members:
            for edge in self.ir.inputs(node):
                levels[node] = max(levels[node], levels[edge.node])
            levels[node] += <int>self.ir.has_trait(node, ENTER) - <int>self.ir.has_trait(node, EXIT)
            if levels[node] > 0:
                found.add(node)
        return packed(found)

    def references(self, members):
        """Gives the names of the functions that the attrs of these nodes name."""
        chosen, names = self.node_set(members), set()
        for node in chosen.members:
            add_functions_named(self.ir, node, names)
        return names

    def referring_to(self, functions):
        """Gives the nodes whose attrs name one of these functions."""
        cdef frozenset wanted = frozenset(functions)
        nodes, found, names = self.node_set(-1), NodeSet(self.ir), set()
        for node in nodes.members:
            add_functions_named(self.ir, node, names)
            if names:
                if not wanted.isdisjoint(names):
                    found.add(node)
                names.clear()
        return packed(found)

    def devices(self):
        """Counts the nodes that name each device."""
        cdef Rows[int64_t] counts
        nodes, names = self.node_set(-1), self.ir.catalog.devices
        counts.pad(names.keys.count, 0)
        for node in nodes.members:
            counts[self.ir.nodes[node].device] += 1
        return {text_of(names.name(id)): counts[id] for id in range(1, counts.count) if counts[id]}

    def on_devices(self, devices):
        """Gives the name, op and device of each node on one of these devices."""
        names, nodes = self.ir.catalog.devices, self.in_order(-1)
        wanted = {names.find(text_span(device)): device for device in devices}
        return [
            (*label(self.ir, node), wanted[self.ir.nodes[node].device])
            for node in nodes.members if self.ir.nodes[node].device in wanted
        ]

    def parameters(self, members):
        """Counts the parameters that these constants and variables hold, and their bytes."""
        cdef const Facts* facts = NULL
        cdef int dtype = 0
        cdef object count = 0, size = 0
        with self.graph.lock:
            chosen, refiner = self.node_set(members), self.graph.refiner
            for node in chosen.members:
                if self.ir is self.graph.ir:
                    if self.ir.nodes[node].num_outputs == 0:
                        continue
                    facts = &refiner.facts[self.ir.nodes[node].first_output]
                found = <object>parameters_in(self.ir, node, refiner.context, facts, &dtype)
                count, size = count + found, size + found * element_size(dtype)
        return count, size


cdef NodeSet bounded(Census census, members, within):
    found = census.node_set(members)
    found.within = None if within == -1 else census.node_set(within)
    return found


cdef object select(Census census, members, Test test, int64_t wanted):
    chosen, found = census.node_set(members), NodeSet(census.ir)
    for node in chosen.members:
        if test(census, node, wanted):
            found.add(node)
    return packed(found)


cdef bint has_dtype(Census census, int32_t node, int64_t dtype) except -1:
    """ABSENT stands for any dtype."""
    row = &census.ir.nodes[node]
    return row.num_outputs and dtype in (ABSENT, base_dtype(census.ir.outputs[row.first_output].dtype))


cdef bint has_rank(Census census, int32_t node, int64_t rank) except -1:
    row, refiner = &census.ir.nodes[node], census.graph.refiner
    if row.num_outputs == 0 or census.ir is not census.graph.ir:
        return False
    return refiner.context.rank(refiner.facts[row.first_output].shape) == rank


cdef bint has_attr(Census census, int32_t node, int64_t key) except -1:
    return find_attr(census.ir, node, key) != ABSENT


cdef bint leaves_training_on(Census census, int32_t node, int64_t unused) except -1:
    attr = given_attr(census.ir, node, "is_training", BOOL_KIND)
    return attr == NULL or attr.is_list or attr.numbers.items[0] != 0


cdef bint has_odd_colocation(Census census, int32_t node, int64_t unused) except -1:
    groups = colocation(census.ir.attrs, &census.ir.nodes[node])
    if groups == NULL:
        id = find_attr(census.ir, node, COLOCATION_KEY)
        return id != ABSENT and census.ir.attrs.rows[id].kind not in (NO_KIND, MIXED_KIND)
    try:
        for i in range(groups.numbers.count):
            bytes_of(groups.spans[i]).decode()
    except UnicodeDecodeError:
        return True
    return False


cdef int add_functions_named(IrGraph graph, int32_t node, set names) except -1:
    for id in graph.attr_ids(node):
        attr = &graph.attrs.rows[id]
        if attr.kind == FUNC_KIND and not attr.is_private:
            for i in range(attr.numbers.count):
                names.add(text_of(bytes_field(attr.spans[i], FUNC_NAME)))
    return 0


cdef inline int64_t keep_shared_scopes(Rows[Scope]* scopes, Span previous, Span name) noexcept:
    """Drops the previous name's scopes that this name is not in, and gives the end of the others."""
    cdef int64_t end = 0
    for index in range(scopes.count):
        size = scopes.items[index].end - end
        if end + size > name.size or not same(span(previous.data + end, size), span(name.data + end, size)):
            scopes.count = index
            break
        end += size
    return end


cdef inline Span without_number(Span word) noexcept:
    size = word.size
    while size and c"0" <= word.data[size - 1] <= c"9":
        size -= 1
    return span(word.data, size - (0 < size < word.size and word.data[size - 1] == c"_"))
