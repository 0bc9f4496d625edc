"""Strings."""

from libc.stdint cimport int64_t
from libc.string cimport memcmp

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport Span, spells
from graphcore._core.dims.dim cimport Dim, size, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport broadcasting, scalars, unchanged


cdef enum:
    FINGERPRINT_BYTES = 8


cdef int join(Context c) except -1 nogil:
    """Scalars go with any shape, and an input of unknown rank may be one."""
    cdef bint all_scalars = True
    shape = Shape.UNKNOWN
    for index in range(c.num_inputs):
        all_scalars &= c.input(index) == Shape.SCALAR
        if c.rank(c.input(index)) > 0:
            shape = c.merge(shape, c.input(index))
    return c.set_output(0, Shape.SCALAR if all_scalars else shape)


cdef int format_strings(Context c) except -1 nogil:
    cdef int64_t count = 0, at = 0
    cdef bint found
    text, mark = c.attr_text("template"), c.attr_text("placeholder")
    if mark.size == 0:
        count = max(text.size - 1, 0)  # it stands between any two characters
    while mark.size and at + mark.size <= text.size:
        found = memcmp(text.data + at, mark.data, mark.size) == 0
        count += found
        at += mark.size if found else 1
    if count != c.num_inputs:
        fail("its template has {} placeholders for {} inputs", count, c.num_inputs)
    return scalars(c)


cdef int substring(Context c) except -1 nogil:
    starts, lengths = c.input(1), c.input(2)
    if c.symbolic:
        return c.set_output(0, c.broadcast(c.input(0), c.merge(starts, lengths)))
    if c.has_rank(lengths):
        c.with_rank(starts, c.rank(lengths))
    for axis in range(c.rank(starts)):
        if value(c.at(starts, axis)) != value(c.dim(lengths, axis)):
            fail("its positions and lengths must be declared with the same size on axis {}", axis)
    return broadcasting(c)


cdef int decode_unicode(Context c) except -1 nogil:
    c.set_outputs(c.vector(c.unknown()))
    return c.set_output(0, c.vector(c.add(c.num_elements(c.input(0)), Dim.ONE)))


cdef int encode_unicode(Context c) except -1 nogil:
    c.ranked_input(0, 1)
    splits = c.dim(c.ranked_input(1, 1), 0)
    return c.set_output(0, c.vector(c.subtract(splits, Dim.ONE)))


cdef int fingerprint(Context c) except -1 nogil:
    cdef Span method
    apply(c, "[n,...] [] -> [n,?]")
    if c.text(1, 0, &method):
        if not spells(method, "farmhash64"):
            fail_on(method, "{name} is not a method of fingerprinting")
        c.set_output(0, c.replace_dim(c.output(0), 1, size(FINGERPRINT_BYTES)))
    return 0


register(unchanged, """
    AsString DecodeBase64 DecodeCompressed DecodeJSONExample EncodeBase64 StaticRegexFullMatch
    StaticRegexReplace StringLength StringLower StringStrip StringToHashBucket StringToHashBucketFast
    StringToHashBucketStrong StringToNumber StringUpper UnicodeScript UnicodeTranscode
""")
define("S [] -> S", "RegexFullMatch")
define("S [] [] -> S", "RegexReplace")
register(join, "StringJoin")
register(format_strings, "StringFormat")
register(substring, "Substr")
define("[?] [] -> [n,2] [n] [2]", "StringSplit StringSplitV2")
define("[?] [n] -> [?] [n]", "StringNGrams")
register(decode_unicode, "UnicodeDecode UnicodeDecodeWithOffsets")
register(encode_unicode, "UnicodeEncode")
register(fingerprint, "Fingerprint")
