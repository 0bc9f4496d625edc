"""Sound files, spectrograms and the features made from them."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport literal
from graphcore._core.dims.dim cimport ADD, FLOOR_DIVIDE, SUBTRACT, Dim, size, value
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport attr_size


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


register(spectrogram, "AudioSpectrogram")
register(microfrontend, "AudioMicrofrontend")
define("[c,t,?] [] -> [c,t,@dct_coefficient_count]", "Mfcc")
register(decode_wav, "DecodeWav")
define("[?,?] [] -> []", "EncodeWav")
