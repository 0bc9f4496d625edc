"""Turns variables that are written into values that pass from each write to the accesses after it.

It concerns each resource whose `is_frozen` is set. As in freezing, a handle becomes the variable's first
value, wherever it goes. An access that follows a write is then rewired to the newer value. A function that
writes a variable returns its last value: in the variable's own place for a loop, and else as a new result.
"""

cimport cython
from libc.stdint cimport int32_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport bytes_of, bytes_span, literal, span, text_of
from graphcore._core.ir.attrs cimport clear_hints, list_attr, set_list
from graphcore._core.ir.body cimport Body
from graphcore._core.ir.graph cimport IrGraph
from graphcore._core.ir.rows cimport RETURN, Edge, control_edge, data_edge
from graphcore._core.ir.walks cimport ALL_EDGES, NodeSet, ends_of, needed_by
from graphcore._core.ops.definition cimport OPAQUE
from graphcore._core.ops.traits cimport MERGE
from graphcore._core.passes.accesses cimport (
    READ, VIEW, WRITE, Access, Accesses, Carrier, first_positions, summarise,
)
from graphcore._core.passes.edits cimport add_helper, add_identity, make_relay
from graphcore._core.passes.effects cimport prune_control_edges
from graphcore._core.passes.freeze cimport Freezer, has_variable
from graphcore._core.passes.functions cimport require_few_uses
from graphcore._core.passes.precedence cimport Precedence
from graphcore._core.passes.pure_writes cimport REPLACES, UNSUPPORTED, make_pure, write_kind
from graphcore._core.passes.races cimport mark_unordered, require_no_race
from graphcore._core.passes.resources cimport BRANCHES, HOLDS, LOOPS, WRITES, Resource, Scope, Step, Tracer
from graphcore._core.passes.variable_values cimport Value, VariableValues, Version
from graphcore._core.wire.attrs cimport SHAPE_KIND, TYPE_KIND

from graphcore._core.ops.conventions import UNKNOWN_RANK


@cython.final
cdef class Outcome:  # An outcome says what one run of a graph or a function does with the variables.
    cdef readonly set needs_initial  # The run may read the value that these had at the start.
    cdef readonly dict new_values  # It maps each written variable to the name of its last value.
    # It maps each fetched tensor that shows a later write of a ref variable to the name of that value.
    cdef readonly dict refetched
    cdef set keeps_initial  # The last value of these may depend on the one at the start.
    cdef dict last_values  # It maps each variable that is accessed to its Value.
    cdef str function  # It names the new function.

    def __cinit__(self):
        self.needs_initial, self.keeps_initial = set(), set()
        self.new_values, self.refetched, self.last_values = {}, {}, {}


def pass_state(Tracer tracer not None, list runs, list setup, rewrite_header, bint fetches_apart=False):
    """Gives the name of the node that holds each variable, and an outcome for each run and for the setup.

    A run lists the tensors, and the nodes with a caret, that are fetched together. Two runs share no access.
    `setup` lists the init ops. If `fetches_apart` is set, each tensor may also be fetched alone.
    """
    cdef Outcome outcome
    graph, fetched = tracer.module.graph, NodeSet(tracer.module.graph)
    for run in runs:
        for name in run:
            if not name.startswith("^"):
                fetched.add(graph.edge_named(name).node)
    rewriter = ScopeRewriter(Pass(tracer, rewrite_header, True), tracer.scopes[-1], graph, fetched)
    carriers = [fetched_carriers(rewriter, run, fetches_apart) for run in runs] + [{}]
    groups = group_by_run(rewriter, runs + [setup])
    for index in range(len(runs)):
        rewriter.check(groups[index], carriers[index].values())
    holders = rewriter.rewrite_steps()
    outcomes = [rewriter.pass_values(group) for group in groups]
    for outcome, found in zip(outcomes, carriers):
        for name, carrier in found.items():
            refetch(rewriter, outcome, name, carrier)
    for outcome, group in zip(outcomes, groups):
        for variable in written_in(group):
            outcome.new_values[variable] = graph.edge_name((<Value>outcome.last_values[variable]).edge)
    prune_control_edges(graph, rewriter.freezer.harmless)
    return holders, outcomes


def repair_constants(Tracer tracer not None, list kept_names, rewrite_header):
    """Passes on the values of constants that stand for variables. An access sees the writes that it follows.

    The graph's ends stay, with these nodes and all that they still need.
    """
    graph = tracer.module.graph
    kept = ends_of(graph)
    for name in kept_names:
        kept.add(graph.node_named(name))
    rewriter = ScopeRewriter(Pass(tracer, rewrite_header, False), tracer.scopes[-1], graph, None)
    rewriter.check(rewriter.accesses.rows, ())
    rewriter.rewrite_steps()
    rewriter.pass_values(rewriter.accesses.rows)
    kept.spread_upstream(ALL_EDGES)
    kept.remove_others()


cdef dict fetched_carriers(ScopeRewriter rewriter, list run, bint fetches_apart):
    """Maps each fetched tensor that shares its memory with a ref variable to its carrier."""
    cdef Carrier carrier
    found = {}
    for name in run:
        edge = rewriter.graph.edge_named(name)
        carrier = rewriter.accesses.carriers.get((edge.node, edge.port))
        if carrier is None:
            continue
        if not carrier.variable.is_ref:
            raise ValueError(f"the output {name!r} is the handle of variable {carrier.variable.name!r}.")
        if fetches_apart and carrier.maker is not None:
            carrier.maker.kind = READ
        found[name] = carrier
    return found


cdef list group_by_run(ScopeRewriter rewriter, list runs):
    cdef Access access
    groups, rest = [], rewriter.accesses.rows
    for run in runs:
        needed = needed_by(rewriter.graph, [name.lstrip("^").partition(":")[0] for name in run], ALL_EDGES)
        groups.append([access for access in rest if needed.has(access.node)])
        rest = [access for access in rest if not needed.has(access.node)]
    return groups


cdef dict written_in(list accesses):
    return dict.fromkeys([(<Access>one).variable for one in accesses if (<Access>one).kind > READ])


cdef int refetch(ScopeRewriter rewriter, Outcome outcome, str name, Carrier carrier) except -1:
    """A session reads a ref variable's memory when all nodes have run."""
    cdef Value last = outcome.last_values.get(carrier.variable)
    graph = rewriter.graph
    if last is None or last.version.needs_initial and not carrier.is_view:
        outcome.needs_initial.add(carrier.variable)
    if last is None or carrier.is_view or last.version is rewriter.versions.get(carrier.origin):
        return 0
    edge = graph.edge_named(name)
    node = add_identity(graph, edge.node, b"at_end", last.edge, carrier.variable.dtype)
    if graph.is_op(edge.node, "Identity"):
        old, new = graph.names.name(edge.node), bytes_of(graph.names.name(edge.node)) + b"/before"
        free = bytes_span(new)
        graph.free_name(&free)
        graph.rename(edge.node, free)
        graph.rename(node, old)
    graph.add_input(node, control_edge(edge.node))
    outcome.refetched[name] = graph.edge_name(data_edge(node, 0))
    return 0


@cython.final
cdef class Pass:  # This is what all scopes share.
    cdef Tracer tracer
    cdef object rewrite_header
    cdef bint refuses_races
    cdef dict summaries
    cdef dict functions  # It maps a scope, with the values that it must return, to its outcome.
    cdef dict names
    cdef set harmless_scopes

    def __cinit__(self, Tracer tracer, rewrite_header, bint refuses_races):
        self.tracer, self.rewrite_header, self.refuses_races = tracer, rewrite_header, refuses_races
        self.summaries = summarise(tracer.scopes)
        self.functions, self.names, self.harmless_scopes = {}, {}, set()

    cdef Outcome function(self, Scope scope, tuple returned, bint in_place):
        """Makes a function that returns the last values of these variables. It recurses as the tracer did."""
        cdef Outcome outcome = self.functions.get((scope, returned, in_place))
        if outcome is not None:
            return outcome
        require_few_uses(self.tracer.module, len(self.functions))
        body = self.tracer.module.editable_copy(scope.body)
        rewriter = ScopeRewriter(self, scope, body, NodeSet(body) if self.refuses_races else None)
        rewriter.check(rewriter.accesses.rows, ())
        rewriter.rewrite_steps()
        outcome = self.functions[scope, returned, in_place] = rewriter.pass_values(rewriter.accesses.rows)
        positions, results = first_positions(scope.arguments), []
        for variable in returned:
            value = rewriter.last_value(outcome, variable)
            if value.version.needs_initial:
                outcome.keeps_initial.add(variable)
            if in_place:
                body.set_input(body.returns[positions[variable]], 0, value.edge)
            else:
                results.append(value)
        added = list(zip(add_results(body, len(scope.results), results), returned))
        rewriter.freezer.store(scope, lambda *arguments: self.rewrite_header(*arguments, added))
        outcome.function = self.names[scope]
        return outcome


cdef list add_results(Body body, int32_t position, list values):
    """Inserts a result for each value from this position on, and gives their names."""
    cdef Value value
    returns, names = [result for result in body.returns], []
    taken, number = {body.node_name(result) for result in returns}, position
    body.returns.count = position
    for value in values:
        while f"new_state_{number}" in taken or body.find(bytes_span(b"new_state_%d" % number)) != ABSENT:
            number += 1
        wanted = b"new_state_%d" % number
        name = bytes_span(wanted)
        body.free_name(&name)
        node = body.add(name, body.catalog.op(literal("_Retval"), OPAQUE, ABSENT, span(name.data, 0)))
        body.edit(node).flags |= RETURN
        body.add_input(node, value.edge)
        body.returns.push(node)
        names.append(text_of(name))
        number += 1
    for result in returns[position:]:
        body.returns.push(result)
    return names


@cython.final
cdef class ScopeRewriter:
    cdef Pass shared
    cdef Scope scope
    cdef IrGraph graph
    cdef Accesses accesses
    cdef Freezer freezer
    cdef dict versions  # It maps the origin of each carrier to the version that it has.
    cdef dict calls  # It maps each node that runs functions to their outcomes.
    cdef dict results  # It maps each such node, with a variable that it writes, to the new value's port.

    def __cinit__(self, Pass shared, Scope scope, IrGraph graph, NodeSet fetched):
        self.shared, self.scope, self.graph, self.calls, self.results = shared, scope, graph, {}, {}
        self.accesses = Accesses(graph, scope, shared.summaries, fetched)
        self.freezer = Freezer(shared.tracer.module, graph, shared.names, shared.harmless_scopes)
        self.versions = {origin: Version(True) for origin in self.accesses.initial.values()}

    cdef int check(self, list rows, fetched) except -1:
        """Runs before anything changes. `fetched` has the carriers that are read when all has run."""
        cdef Access access
        cdef Carrier carrier
        precedence, by_variable = Precedence(self.accesses.regions), {}
        for access in rows:
            by_variable.setdefault(access.variable, []).append(access)
            if access.step is not None and access.step.action == WRITES:
                require_pure_form(self.graph, access)
        for carrier in fetched:
            if carrier.is_view:
                access = Access()
                access.carrier, access.kind, access.index = carrier, VIEW, -1
                access.region = self.accesses.regions.root
                by_variable.setdefault(carrier.variable, []).append(access)
        for accesses in by_variable.values():
            if self.shared.refuses_races:
                require_no_race(precedence, accesses)
            else:
                mark_unordered(precedence, accesses)
        return 0

    cdef dict rewrite_steps(self):
        """Rewrites all steps but the writes, and gives the name of the node that holds each variable."""
        cdef Step step
        holders = {}
        for step in self.scope.steps:
            if step.action == HOLDS and has_variable(step.outputs):
                holders[step.outputs[0]] = self.rewrite_holder(step.node, step.outputs[0])
            elif step.scopes and has_variable(step.inputs):
                self.rewrite_call(step)
            elif step.action != WRITES and has_variable(step.inputs):
                self.freezer.rewrite(step)
        return holders

    cdef str rewrite_holder(self, int32_t node, Resource variable):
        """Leaves each variable one holder, which has no inputs. Any other becomes an Identity of it."""
        graph, origin = self.graph, self.accesses.initial[variable]
        if variable.is_constant or (origin[0] == node and graph.nodes[node].num_inputs == 0):
            return graph.node_name(node)
        if self.accesses.regions.conditions.places[node].loop != ABSENT:
            raise ValueError(f"node {graph.node_name(node)!r} makes variable {variable.name!r} in a loop.")
        if origin[0] == node:
            first = add_helper(graph, node, b"state", bytes_of(graph.op(node).name))
            self.accesses.initial[variable] = first, 0
            self.versions[first, 0] = self.versions[origin]
        first = self.accesses.initial[variable][0]
        controls = [graph.source(node, i) for i in range(graph.nodes[node].num_inputs)]
        make_relay(graph, node, [variable.dtype])
        clear_hints(graph, node)
        graph.add_input(node, data_edge(first, 0))
        for source in controls:
            graph.add_input(node, control_edge(source))
        return graph.node_name(first)

    cdef int rewrite_call(self, Step step) except -1:
        cdef Scope inner
        cdef Resource variable
        graph, node, shared = self.graph, step.node, self.shared
        writes = [shared.summaries[inner] for inner in step.scopes]
        given = [one for one in dict.fromkeys(step.inputs) if has_variable((one,))]
        written = tuple([one for one in given if WRITE in [summary.get(one) for summary in writes]])
        for variable in written if step.action == LOOPS else ():
            if writes[0].get(variable) == WRITE:
                loop = graph.node_name(node)
                raise ValueError(f"the condition of loop {loop!r} writes variable {variable.name!r}.")
        in_place = step.action == LOOPS
        returned = [(), written] if in_place else [written] * len(step.scopes)
        outcomes = [shared.function(one, each, in_place) for one, each in zip(step.scopes, returned)]
        for inner, outcome in zip(step.scopes, outcomes):
            shared.names[inner] = (<Outcome>outcome).function
        self.freezer.rewrite(step)
        self.calls[node] = outcomes
        if step.action == LOOPS:
            self.results.update({(node, one): self.accesses.positions[node][one] for one in written})
            return 0
        dtypes = list_attr(graph, node, "Tout", TYPE_KIND)
        self.results.update({(node, one): len(dtypes) + index for index, one in enumerate(written)})
        for key in (b"output_shapes", b"_output_shapes") if written else ():
            shapes = list_attr(graph, node, key, SHAPE_KIND)
            if shapes or (key == b"output_shapes" and step.action == BRANCHES):
                shapes += [UNKNOWN_RANK] * (len(dtypes) - len(shapes))
                set_list(graph, node, key, SHAPE_KIND, shapes + [one.shape for one in written])
        return set_list(graph, node, "Tout", TYPE_KIND, dtypes + [one.dtype for one in written])

    cdef Value first_value(self, Resource variable):
        node, port = origin = self.accesses.initial[variable]
        return Value(node, port, self.versions[origin])

    cdef Value last_value(self, Outcome outcome, Resource variable):
        return outcome.last_values.get(variable) or self.first_value(variable)

    cdef Outcome pass_values(self, list rows):
        """Rewires each access to the newest value, and turns each write into plain ops."""
        cdef Access access
        cdef VariableValues values
        outcome, root, current, loops = Outcome(), self.accesses.regions.root, {}, {}
        for access in rows:
            loops.setdefault(access.variable, set()).update(access.region.loops if access.kind > READ else ())
        for access in rows:
            variable = access.variable
            values = current.get(variable)
            if values is not None and access.starts_anew:
                values.at(root, access.node)
            if values is None or access.starts_anew:
                first = self.first_value(variable)
                values = current[variable] = VariableValues(self.graph, variable, loops[variable], first)
            if access.is_unordered and access.kind <= READ:
                self.note_alias(access, self.versions.get(access.carrier.origin))
            elif access.kind != VIEW:
                self.rewire(access, values.at(access.region, access.node), outcome)
        for variable, values in current.items():
            outcome.last_values[variable] = values.at(root, ABSENT)
        return outcome

    cdef int note_alias(self, Access access, Version version) except -1:
        cdef Carrier made = self.accesses.carriers.get((access.node, access.index))
        if made is not None and made.maker is access:
            self.versions[access.node, access.index] = version
        return 0

    cdef int rewire(self, Access access, Value value, Outcome outcome) except -1:
        cdef Outcome inner
        cdef bint needs, keeps
        graph, node, variable, step = self.graph, access.node, access.variable, access.step
        replaces = step is not None and step.action == WRITES and write_kind(graph, node) == REPLACES
        is_stale = not access.is_unordered and value.version is not self.versions.get(access.carrier.origin)
        if is_stale or replaces:
            self.replace_input(access, value.edge, replaces or bool(access.region.loops))
        needs = keeps = access.kind >= READ and not replaces
        if node in self.calls and step is not None:
            needs, keeps = False, step.action == LOOPS
            for inner in self.calls[node]:
                needs |= variable in inner.needs_initial
                keeps |= variable in inner.keeps_initial
        if needs and value.version.needs_initial:
            outcome.needs_initial.add(variable)
        if access.kind <= READ:
            return self.note_alias(access, value.version)
        value.version = Version(keeps and value.version.needs_initial)
        if step.action == WRITES:
            value.edge = make_pure(graph, node, variable, bool(access.region.loops))
            self.versions[node, 0] = value.version
        else:
            value.edge = data_edge(node, self.results[node, variable])
        return 0

    cdef int replace_input(self, Access access, Edge value, bint loses_place) except -1:
        """The node still waits for all that the old input waited for, and stays in its branch or loop."""
        graph, node, index = self.graph, access.node, access.index
        old = graph.source(node, index)
        waits = access.carrier.orders and old != value.node
        if graph.has_trait(node, MERGE) and waits:  # Its control edges may not come from a branch.
            relay = add_identity(graph, node, b"state", value, access.variable.dtype)
            graph.set_input(node, index, data_edge(relay, 0))
            return graph.add_input(relay, control_edge(old))
        if waits:
            graph.add_input(node, control_edge(old))
        if loses_place and access.is_placed_by_variable:
            self.accesses.regions.conditions.confine(node, access.place)
        return graph.set_input(node, index, value)


cdef int require_pure_form(IrGraph graph, Access access) except -1:
    if write_kind(graph, access.node) == UNSUPPORTED:
        raise ValueError(
            f"{text_of(graph.op(access.node).name)} node {graph.node_name(access.node)!r} writes variable "
            f"{access.variable.name!r}, and no plain op does the same."
        )
    return 0
