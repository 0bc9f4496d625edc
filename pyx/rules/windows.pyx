"""Window arithmetic and data formats."""

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport literal
from graphcore._core.dims.dim cimport is_expression, known, size, value


cdef int64_t[10] NO_PADDING  # for up to three spatial axes


cdef Padding padding_of(Context c) except Padding.ERROR nogil:
    name = c.attr_text("padding")[0]
    if spells(name, "SAME"):
        return Padding.SAME
    if spells(name, "VALID"):
        return Padding.VALID
    if not spells(name, "EXPLICIT"):
        fail_on(name, "{name} is not a kind of padding")
    return Padding.EXPLICIT


cdef Format format_of(Context c) except Format.ERROR nogil:
    if not declares(c, "data_format"):
        return Format.CHANNELS_LAST
    name = c.attr_text("data_format")[0]
    if spells(name, "NHWC") or spells(name, "NDHWC"):
        return Format.CHANNELS_LAST
    if spells(name, "NCHW") or spells(name, "NCDHW"):
        return Format.CHANNELS_FIRST
    if not spells(name, "NCHW_VECT_C"):
        fail_on(name, "{name} is not a data format")
    return Format.VECTORISED


cdef const int64_t* per_axis(Context c, const char* name, int rank) except NULL nogil:
    numbers = c.attr_ints(name)
    if numbers.count != rank:
        fail_on(literal(name), "attr {name} must have {} numbers, but has {}", rank, numbers.count)
    return numbers.items


cdef const int64_t* pad_amounts(
    const Ints* given, Padding padding, Format format, int rank,
) except NULL nogil:
    count = 0 if given == NULL else given.count
    if padding != Padding.EXPLICIT:
        if count:
            fail("it lists amounts of padding, but its padding is not EXPLICIT")
        return NO_PADDING
    if count != 2 * rank:
        fail("explicit padding takes {} amounts, but it lists {}", 2 * rank, count)
    for index in range(count):
        if given.items[index] < 0:
            fail("it pads by {}, which is negative", given.items[index])
        if given.items[index] and (index < 2 or index // 2 == channel_axis(format, rank)):
            fail("it pads the batch or the channels")
    return given.items


cdef Dim window_count(
    Context c, Dim length, Dim window, int64_t stride, int64_t dilation, Padding padding,
    int64_t before=0, int64_t after=0,
) except Dim.ERROR nogil:
    if stride < 1 or dilation < 1:
        fail("a window has stride {} and dilation {}, but both must be positive", stride, dilation)
    if padding == Padding.SAME:
        return c.divide_up(length, size(stride))
    if padding == Padding.EXPLICIT:
        length = c.add(length, c.add(size(before), size(after)))
    if dilation > 1:
        window = c.add(c.multiply(c.subtract(window, Dim.ONE), size(dilation)), Dim.ONE)
    if known(length) and known(window) and value(length) < value(window):
        fail("a window of {} does not fit in a size of {}", value(window), value(length))
    count = c.divide(c.add(c.subtract(length, window), size(stride)), size(stride))
    if not is_expression(count):
        return count
    # A strided op runs even a little short of a window, and gives nothing. Others only tidy such a clamp.
    clamped = c.max(count, Dim.ZERO)
    if stride == 1 and is_expression(clamped) and c.algebra.complexity(clamped) > c.algebra.complexity(count):
        return count
    return clamped


cdef Dim lenient_count(
    Context c, Dim length, Dim window, int64_t stride, int64_t rate, Padding padding,
) except Dim.ERROR nogil:
    if padding == Padding.VALID and known(length) and value(window) > 0 and stride > 0 and rate > 0:
        reach = c.add(c.multiply(c.subtract(window, Dim.ONE), size(rate)), Dim.ONE)
        if value(reach) > value(length) and (value(reach) - value(length)) // 2 < stride:
            return Dim.ZERO
    return window_count(c, length, window, stride, rate, padding)


cdef Shape formatted(Context c, Shape image, Format format, int rank) except Shape.ERROR nogil:
    if format != Format.VECTORISED:
        return c.with_rank(image, rank)
    image = c.with_rank(image, rank + 1)
    group = c.at(image, rank)
    if value(group) != 4 and value(group) != 32 and (known(group) or not c.symbolic):
        fail("vectorised channels must come in groups of 4 or 32")
    return image
