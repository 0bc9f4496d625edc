"""A shape rule may be a pattern, such as "[B,m,k] [B,k,n] -> [B,m,n]".

There is a term for each *argument* in the op's definition, so one term serves a whole list of
tensors. Inputs past the last term are not checked. Without "->" only inputs are checked.

    ?          any shape; as an output, an unknown rank
    []         a scalar
    [?,2,n]    sizes: any, a number, or a lower-case letter, which is one size wherever it stands
    [B,m]      an upper-case letter is a run of any number of sizes; `S` is short for [S]
    [n,...]    a run with no name. An input term has at most one run
    <2         as an input: a rank below 2
    []*        repeats for as many arguments as the other terms leave
    $1         the shape that argument 1 spells out; also as a run in an output, as in [$0,n]
    [#1]       the size that scalar argument 1 holds
    @shape     a shape attr; or a list of shapes, one for each tensor of the output argument
    [@num]     an int attr as a size; in an output also a shape attr as a run
"""

from graphcore._core.infer.context cimport Context


cdef int apply(Context c, const char* pattern) except -1 nogil
