"""Fourier transforms, sound files, spectrograms and the features made from them."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport literal, starts_with
from graphcore._core.dims.dim cimport ADD, FLOOR_DIVIDE, SUBTRACT, Dim, size, value
from graphcore._core.dims.shapes cimport require_size
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport attr_size, unknown_shapes


cdef Dim transformed_size(Context c, int position, bint halved) except Dim.ERROR nogil:
    """The size that an entry of fft_length gives. Of a real signal's spectrum only half is kept."""
    length = c.element(1, position)
    require_size(length)
    return c.add(c.divide(length, <Dim>2), c.min(length, Dim.ONE)) if halved else length


cdef int real_transform(Context c) except -1 nogil:
    """The op's name says over how many of the last axes it works, and in which direction."""
    count, forward = count_transformed_axes(c), starts_with(c.signature.op.name, "RFFT")
    shape = c.copy(c.with_rank_at_least(c.input(0), count))
    c.with_value(c.at(c.ranked_input(1, 1), 0), count)
    for position in range(count):
        c.set_dim(shape, position - count, transformed_size(c, position, forward and position == count - 1))
    return c.set_output(0, shape)


cdef int count_transformed_axes(Context c) noexcept nogil:
    """From the end of the op's name: 2D, 3D, or neither."""
    name = c.signature.op.name
    return name.data[name.size - 2] - c"0" if name.data[name.size - 1] == c"D" else 1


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
    c.spend(count)
    for position in range(count):
        axis = axes.items[position] if axes.count else position
        last = position == count - 1
        if lengths != Dim.ZERO:
            c.set_dim(shape, axis, transformed_size(c, position, halves and last))
        elif last:
            c.set_dim(shape, axis, c.unknown())
    return c.set_output(0, shape)


cdef Dim frame_count(Context c, Dim samples, Dim window, Dim step) except Dim.ERROR nogil:
    """A signal shorter than the window has no frames."""
    if value(step) < 1:
        fail("its window moves by {} samples, but must move by at least 1", value(step))
    steps = c.combine(FLOOR_DIVIDE, c.combine(SUBTRACT, samples, window), step)
    return c.max(c.combine(ADD, steps, Dim.ONE), Dim.ZERO)


cdef int spectrogram(Context c) except -1 nogil:
    cdef int64_t transform_length = 2
    audio, window = c.ranked_input(0, 2), c.attr_int("window_size")
    if not 2 <= window <= 0x7FFFFFFF:
        fail("its window has {} samples, but must have from 2 to {}", window, 0x7FFFFFFF)
    while transform_length < window:
        transform_length *= 2
    frames = frame_count(c, c.at(audio, 0), size(window), attr_size(c, "stride"))
    return c.set_output(0, c.shape3(c.at(audio, 1), frames, size(transform_length // 2 + 1)))


cdef Dim samples_in(Context c, const char* milliseconds) except Dim.ERROR nogil:
    return c.divide(c.multiply(attr_size(c, milliseconds), attr_size(c, "sample_rate")), size(1000))


cdef int microfrontend(Context c) except -1 nogil:
    samples = c.at(c.ranked_input(0, 1), 0)
    frames = frame_count(c, samples, samples_in(c, "window_size"), samples_in(c, "window_step"))
    stacked = c.add(c.add(attr_size(c, "left_context"), attr_size(c, "right_context")), Dim.ONE)
    return c.set_output(0, c.matrix(
        c.divide_up(frames, attr_size(c, "frame_stride")),
        c.multiply(attr_size(c, "num_channels"), stacked),
    ))


cdef Dim desired(Context c, const char* name) except Dim.ERROR nogil:
    """-1 leaves it to the file."""
    count = c.attr_int(name)
    if count < -1:
        fail_on(literal(name), "attr {name} cannot be {}", count)
    return c.unknown() if count == -1 else size(count)


cdef int decode_wav(Context c) except -1 nogil:
    apply(c, "[] -> ? []")
    return c.set_output(0, c.matrix(desired(c, "desired_samples"), desired(c, "desired_channels")))


define("[B,a] -> [B,a]", "FFT IFFT")
define("[B,a,b] -> [B,a,b]", "FFT2D IFFT2D")
define("[B,a,b,c] -> [B,a,b,c]", "FFT3D IFFT3D")
register(real_transform, "RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D")
register(transform_along_axes, "FFTND IFFTND IRFFTND RFFTND")
register(unknown_shapes, "BatchFFT BatchFFT2D BatchFFT3D BatchIFFT BatchIFFT2D BatchIFFT3D")

register(spectrogram, "AudioSpectrogram")
register(microfrontend, "AudioMicrofrontend")
define("[c,t,?] [] -> [c,t,@dct_coefficient_count]", "Mfcc")
register(decode_wav, "DecodeWav")
define("[?,?] [] -> []", "EncodeWav")
