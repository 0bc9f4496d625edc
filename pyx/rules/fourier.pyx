"""Fourier transforms."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, value
from graphcore._core.dims.shapes cimport require_size
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport unknown_shapes


cdef Dim transformed_size(Context c, int position, bint halved) except Dim.ERROR nogil:
    """The size that an entry of fft_length gives. Of a real signal's spectrum only half is kept."""
    length = c.element(1, position)
    require_size(length)
    return c.add(c.divide(length, <Dim>2), c.min(length, Dim.ONE)) if halved else length


cdef int real_transform(Context c, int count, bint forward) except -1 nogil:
    """Over the last `count` axes."""
    shape = c.copy(c.with_rank_at_least(c.input(0), count))
    c.with_value(c.at(c.ranked_input(1, 1), 0), count)
    for position in range(count):
        c.set_dim(shape, position - count, transformed_size(c, position, forward and position == count - 1))
    return c.set_output(0, shape)


cdef int count_transformed_axes(Context c) noexcept nogil:
    """From the end of the op's name: 2D, 3D, or neither."""
    name = c.signature.op.name
    return name.data[name.size - 2] - c"0" if name.data[name.size - 1] == c"D" else 1


cdef int rfft(Context c) except -1 nogil:
    return real_transform(c, count_transformed_axes(c), True)


cdef int irfft(Context c) except -1 nogil:
    return real_transform(c, count_transformed_axes(c), False)


cdef int transform_along_axes(Context c) except -1 nogil:
    """Each of `axes` is cropped or padded to its fft_length. Left empty, either has a default."""
    cdef bint last
    shape = c.copy(c.with_rank_at_least(c.input(0), 1))
    rank, axes, lengths = c.rank(shape), c.constant(2), c.num_elements(c.input(1))
    halves, restores = c.op_is("RFFTND"), c.op_is("IRFFTND")
    if rank < 0 or (lengths == Dim.ZERO and not halves and not restores):
        return c.set_output(0, shape)
    if not axes.known:
        return c.set_output(0, c.new_shape(rank))
    count = axes.count if axes.count else rank
    if value(lengths) > 0 and value(lengths) != count:
        fail("it has {} lengths for {} axes", value(lengths), count)
    for position in range(count):
        axis = axes.items[position] if axes.count else position
        last = position == count - 1
        if lengths != Dim.ZERO:
            c.set_dim(shape, axis, transformed_size(c, position, halves and last))
        elif last:
            c.set_dim(shape, axis, c.unknown())
    return c.set_output(0, shape)


define("[B,a] -> [B,a]", "FFT IFFT")
define("[B,a,b] -> [B,a,b]", "FFT2D IFFT2D")
define("[B,a,b,c] -> [B,a,b,c]", "FFT3D IFFT3D")
register(rfft, "RFFT RFFT2D RFFT3D")
register(irfft, "IRFFT IRFFT2D IRFFT3D")
register(transform_along_axes, "FFTND IFFTND IRFFTND RFFTND")
register(unknown_shapes, "BatchFFT BatchFFT2D BatchFFT3D BatchIFFT BatchIFFT2D BatchIFFT3D")
