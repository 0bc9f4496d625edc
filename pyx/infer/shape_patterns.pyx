"""Interprets the shape rules that are written as patterns."""

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, strstr

from graphcore._core.base.faults cimport fail_on
from graphcore._core.base.span cimport literal
from graphcore._core.dims.dim cimport Dim, size
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.ops.definition cimport Arg
from graphcore._core.wire.attrs cimport INT_KIND


cdef struct Match:
    const char* at
    Dim[26] sizes
    Shape[26] runs
    uint32_t bound_sizes
    uint32_t bound_runs
    char[64] name  # of the attr last read


cdef int apply(Context c, const char* pattern) except -1 nogil:
    """Interprets a pattern straight from its text, so that starting up parses nothing."""
    cdef Match m
    m.at, m.bound_sizes, m.bound_runs = pattern, 0, 0
    walk(c, &m, c.signature.op.inputs, c.signature.op.num_inputs, False)
    cdef const char* arrow = strstr(pattern, "->")
    if arrow != NULL:
        m.at = arrow + 2
        count = c.signature.op.num_outputs
        if walk(c, &m, c.signature.op.outputs, count, True) != count:
            fail_on(literal(pattern), "the pattern {name} leaves out some outputs")
    return 0


cdef inline bint ends_side(const char* at) noexcept nogil:
    return at[0] == 0 or at[0] == c"-"


cdef int count_terms(const char* at) noexcept nogil:
    cdef int count = 0
    while not ends_side(at):
        count += at[0] != c" " and (at[1] == c" " or at[1] == 0)
        at += 1
    return count


cdef int walk(Context c, Match* m, const Arg* args, int32_t count, bint outputs) except -1 nogil:
    """Handles one side of the arrow, and returns how many arguments it covered."""
    cdef int32_t arg = 0, tensor = 0
    cdef const char* start
    cdef const char* end
    spare = count - count_terms(m.at)
    while True:
        while m.at[0] == c" ":
            m.at += 1
        if ends_side(m.at):
            return arg
        start = end = m.at
        while end[0] != c" " and end[0] != 0:
            end += 1
        for _ in range(spare + 1 if end[-1] == c"*" else 1):
            if arg == count:
                fail_on(literal(start), "the op has no argument for the pattern {name}")
            length = c.catalog.arg_length(c.signature, &args[arg])
            for item in range(length):
                m.at = start
                if outputs:
                    c.set_output(tensor, build(c, m, item, length))
                else:
                    match(c, m, c.input(tensor))
                tensor += 1
            arg += 1
        m.at = end


cdef int64_t read_number(Match* m) noexcept nogil:
    cdef int64_t number = 0
    while c"0" <= m.at[0] <= c"9":
        number = 10 * number + m.at[0] - c"0"
        m.at += 1
    return number


cdef const char* read_attr_name(Match* m) noexcept nogil:
    m.at += 1
    cdef const char* start = m.at
    while m.at[0] and m.at[0] not in b",]* " and m.at - start < 63:
        m.at += 1
    memcpy(m.name, start, m.at - start)
    m.name[m.at - start] = 0
    return m.name


cdef int32_t read_argument(Context c, Match* m) except -1 nogil:
    """The first input of the argument that follows a sign."""
    cdef int32_t index = 0
    m.at += 1
    for arg in range(min(read_number(m), <int64_t>c.signature.op.num_inputs)):
        index += c.catalog.arg_length(c.signature, &c.signature.op.inputs[arg])
    return index


cdef inline bint starts_run(const char* at) noexcept nogil:
    return c"A" <= at[0] <= c"Z" or at[0] == c"."


cdef Dim read_size(Context c, Match* m) except Dim.ERROR nogil:
    sign = m.at[0]
    if sign == c"#":
        return c.size_from(read_argument(c, m))
    if sign == c"@":
        return size(c.attr_int(read_attr_name(m)))
    if c"0" <= sign <= c"9":
        return size(read_number(m))
    m.at += 1
    if sign == c"?":
        return c.unknown()
    if not c"a" <= sign <= c"z":
        fail_on(literal(m.at - 1), "a pattern cannot go on with {name}")
    if not m.bound_sizes >> (sign - c"a") & 1:
        m.bound_sizes |= 1 << (sign - c"a")
        m.sizes[sign - c"a"] = c.unknown()
    return m.sizes[sign - c"a"]


cdef Shape read_run(Match* m) noexcept nogil:
    sign = m.at[0]
    m.at += 3 if sign == c"." else 1
    return m.runs[sign - c"A"] if sign != c"." and m.bound_runs >> (sign - c"A") & 1 else Shape.UNKNOWN


cdef int match_run(Context c, Match* m, Shape run) except -1 nogil:
    sign = m.at[0]
    run = c.merge(read_run(m), run)
    if sign != c".":
        m.bound_runs |= 1 << (sign - c"A")
        m.runs[sign - c"A"] = run
    return 0


cdef int match(Context c, Match* m, Shape shape) except -1 nogil:
    cdef int sizes = 0, axis = 0
    cdef bint has_run = False
    cdef const char* at = m.at
    if at[0] == c"?":
        return 0
    if at[0] == c"<":
        m.at += 1
        c.with_rank_at_most(shape, read_number(m) - 1)
        return 0
    if at[0] == c"@":
        c.merge(shape, c.attr_shape(read_attr_name(m)))
        return 0
    if at[0] != c"[":
        return match_run(c, m, shape)
    while at[0] != c"]":
        if (at[0] == c"[" or at[0] == c",") and at[1] != c"]":
            has_run |= starts_run(at + 1)
            sizes += not starts_run(at + 1)
        at += 1
    shape = c.with_rank_at_least(shape, sizes) if has_run else c.with_rank(shape, sizes)
    if not c.has_rank(shape) or not (sizes or has_run):
        return 0
    while m.at[0] != c"]":
        m.at += 1
        if starts_run(m.at):
            match_run(c, m, c.subshape(shape, axis, axis + c.rank(shape) - sizes))
            axis += c.rank(shape) - sizes
            continue
        sign = m.at[0]
        dim = c.merge_dims(read_size(c, m), c.at(shape, axis))
        if c"a" <= sign <= c"z":
            m.sizes[sign - c"a"] = dim
        axis += 1
    return 0


cdef Shape build(Context c, Match* m, int64_t item, int64_t length) except Shape.ERROR nogil:
    if m.at[0] == c"?":
        return Shape.UNKNOWN
    if m.at[0] == c"@":
        name = read_attr_name(m)
        if not c.attr(name).is_list:
            return c.attr_shape(name)
        if c.attr_length(name) != length:
            fail_on(literal(name), "attr {name} lists {} shapes for {} outputs", c.attr_length(name), length)
        return c.attr_shape_at(name, item)
    if m.at[0] != c"[":
        return build_part(c, m)
    shape = Shape.SCALAR
    while m.at[0] != c"]" and m.at[1] != c"]":
        m.at += 1
        shape = c.concatenate(shape, build_part(c, m))
    return shape


cdef Shape build_part(Context c, Match* m) except Shape.ERROR nogil:
    cdef const char* start = m.at
    if starts_run(start):
        return read_run(m)
    if start[0] == c"$":
        return c.shape_from(read_argument(c, m))
    if start[0] == c"@" and c.attr(read_attr_name(m)).kind != INT_KIND:
        return c.attr_shape(m.name)
    m.at = start
    return c.vector(read_size(c, m))
