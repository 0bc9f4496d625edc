"""A shape rule is a function, or a pattern. shape_patterns.pxd has the syntax of those."""

from libc.stdint cimport int32_t

from graphcore._core.infer.context cimport Context

ctypedef int (*Rule)(Context c) except -1 nogil


# Each takes op names separated by white space. An op has one rule.
cdef int register(Rule rule, str op_names) except -1
# The pattern is a literal. The rule `then` runs after it.
cdef int define(const char* pattern, str op_names, Rule then=*) except -1
cdef int register_user_rule(int32_t index, run) except -1  # run(context), with the GIL

cdef int run_rule(Context c) except -1 nogil  # of a registered op
