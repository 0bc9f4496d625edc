"""Refuses a pattern that would match nothing only because a name in it is misspelt."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport Span, text_of, text_span
from graphcore._core.editing.patterns cimport Pattern, as_pattern
from graphcore._core.ops.definition cimport OPAQUE, Op
from graphcore._core.ops.registry cimport find_registered

from graphcore._core.ops.registry import op_names


cdef int require_known_names(Module module, pattern) except -1:
    cdef Pattern part
    parts = [as_pattern(pattern)]
    for part in parts:  # The loop also reaches the parts that it adds.
        parts += part.parts
        for name in sorted(part.op_names or ()):
            require_op(module, name)
        for key in part.attrs if part.op_names else ():
            require_attr(module, part.op_names, key)
    return 0


cdef list ops_in_use(Module module):
    """Names each op that the graph or an opened body has used."""
    return [text_of(module.catalog.ops[id].name) for id in range(module.catalog.ops.count)]


cdef int require_op(Module module, str name) except -1:
    cdef Span definition
    catalog, spelled = module.catalog, text_span(name)
    if find_registered(spelled, &definition) != ABSENT or catalog.library.names.find(spelled) != ABSENT:
        return 0
    if name in ops_in_use(module):
        return 0
    for function in module.function_ids():  # A custom op may occur only in a function.
        module.own_body(function)
    if name in ops_in_use(module):
        return 0
    from graphcore.suggestions import suggestion

    nearest = suggestion(name, dict.fromkeys([*op_names(), *ops_in_use(module)]))
    raise ValueError(
        f"The pattern names the op {name!r}, which is neither registered nor in the graph.{nearest} "
        "To look for a custom op that a graph may lack, define it with register_op."
    )


cdef int require_attr(Module module, frozenset names, str key) except -1:
    """The graph knows the name of each attr that one of its nodes has, or that one of its ops declares."""
    cdef const Op* op
    if key.startswith("_") or module.catalog.attrs.keys.find(text_span(key)) != ABSENT:
        return 0
    declared = set()
    for name in names:
        op = module.catalog.find_op(text_span(name))
        if op.origin == OPAQUE:
            return 0
        for i in range(op.num_attrs):
            declared.add(text_of(op.attrs[i].name))
    if key in declared:  # The op was new to the graph.
        return 0
    has = f"only {', '.join(sorted(declared))}" if declared else "none"
    raise ValueError(f"The pattern asks for the attr {key!r}, but {' or '.join(sorted(names))} has {has}.")
