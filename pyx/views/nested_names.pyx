"""Names the nodes inside functions after the nodes that run them.

Node `n` under the call `c` is `c/n`. Under another function attr it is `c/attr/n`, or `c/attr/0/n` in lists.
Where two have one name, the outer node wins.
"""

cimport cython

from graphcore._core.base.limits cimport MAX_NAME_CHARACTERS
from graphcore._core.base.names cimport ABSENT
from graphcore._core.infer.symbolic.call_scopes cimport path_step
from graphcore._core.ir.journal cimport Journal
from graphcore._core.ir.order cimport ordered


cdef IrGraph snapshot(IrGraph graph, Catalog catalog):
    cdef IrGraph copy = IrGraph(catalog, Journal())
    copy.copy_from(graph)
    return copy


@cython.final
cdef class NestedNames:
    def __cinit__(self, IrGraph graph not None, CallScopes scopes not None):
        cdef IrGraph body
        cdef Py_ssize_t characters = 0
        self.scopes, self.prefixes, self.places, self.children = scopes, [], {}, {}
        bodies = [<IrGraph>scopes.rows[scope].frame.ir for scope in range(scopes.rows.count)]
        snapshots = {body: snapshot(body, graph.catalog) for body in set(bodies)}
        self.bodies = [snapshots[body] for body in bodies]
        for scope in range(scopes.rows.count):  # each comes after the one that it is in
            site = scopes.rows[scope].site
            outer = "" if site.scope == ABSENT else self.prefixes[site.scope]
            body = graph if site.scope == ABSENT else self.bodies[site.scope]
            self.prefixes.append(outer + path_step(body, site.node, site.function))
            self.children.setdefault((site.scope, site.node), []).append(scope)
            characters += len(self.prefixes[scope]) * (1 + (<IrGraph>self.bodies[scope]).nodes.count)
            if characters > MAX_NAME_CHARACTERS:
                raise ValueError("The names of the nodes in this graph's functions would take over 512 MiB.")
        for _, scope in sorted([(scopes.rows[i].frame.depth, i) for i in range(scopes.rows.count)]):
            body = self.bodies[scope]
            for node in range(body.nodes.count):
                name = self.prefixes[scope] + body.node_name(node)
                if body.is_operation(node) and name not in self.places and name not in graph:
                    self.places[name] = scope, node
                    self.num_tensors += body.nodes[node].num_outputs

    cdef list nodes_under(self, int32_t node):
        found = []
        add_nodes_under(self, ABSENT, node, found)
        return found


cdef int add_nodes_under(NestedNames names, int32_t outer, int32_t caller, list found) except -1:
    """It recurses on the depth of calls, which inference has limited."""
    cdef IrGraph body
    for scope in names.children.get((outer, caller), ()):
        body = names.bodies[scope]
        for position in range(ordered(body)):
            node = body.node_at(position)
            add_nodes_under(names, scope, node, found)
            name = names.prefixes[scope] + body.node_name(node)
            if names.places.get(name) == (scope, node):
                found.append((name, scope, node))
    return 0
