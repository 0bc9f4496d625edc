"""Window arithmetic and data formats."""

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport spells
from graphcore._core.dims.dim cimport known, size, value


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
    if not c.has_attr("data_format"):
        return Format.CHANNELS_LAST
    name = c.attr_text("data_format")[0]
    if spells(name, "NHWC") or spells(name, "NDHWC"):
        return Format.CHANNELS_LAST
    if spells(name, "NCHW") or spells(name, "NCDHW"):
        return Format.CHANNELS_FIRST
    if not spells(name, "NCHW_VECT_C"):
        fail_on(name, "{name} is not a data format")
    return Format.VECTORISED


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
    return c.divide(c.add(c.subtract(length, window), size(stride)), size(stride))
