"""Says which shape rule serves which op."""

from graphcore._core.base.rows cimport Rows
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.ops.registry cimport builtin_count, builtin_indices

from graphcore._core.ops.registry import op_names as registered_op_names


cdef struct Entry:
    Rule rule
    const char* pattern


cdef Rows[Entry] RULES  # by index in the op registry
RULES.pad(builtin_count(), Entry(NULL, NULL))
cdef dict user_rules = {}


cdef int enter(Entry entry, str op_names) except -1:
    cdef int32_t index
    for index in builtin_indices(op_names):
        if RULES[index].rule != NULL or RULES[index].pattern != NULL:
            raise KeyError(f"{registered_op_names()[index]} has two shape rules")
        RULES[index] = entry
    return 0


cdef int register(Rule rule, str op_names) except -1:
    return enter(Entry(rule, NULL), op_names)


cdef int define(const char* pattern, str op_names, Rule then=NULL) except -1:
    return enter(Entry(then, pattern), op_names)


cdef int register_user_rule(int32_t index, run) except -1:
    user_rules[index] = run
    return 0


cdef int run_rule(Context c) except -1 nogil:
    index = c.signature.op.index
    if index >= RULES.count:
        with gil:
            if index in user_rules:
                user_rules[index](c)
        return 0
    if RULES[index].pattern != NULL:
        apply(c, RULES[index].pattern)
    return RULES[index].rule(c) if RULES[index].rule != NULL else 0


def ops_without_rule():
    names = registered_op_names()
    return [names[i] for i in range(RULES.count) if RULES[i].rule == NULL and RULES[i].pattern == NULL]
