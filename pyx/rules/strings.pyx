"""Strings, and the parsing of records: raw bytes, CSV lines, protocol buffers and examples."""

from libc.stdint cimport int64_t

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport Span, bytes_of, literal, spells
from graphcore._core.dims.dim cimport Dim, known, size, value
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.ops.dtypes cimport element_size
from graphcore._core.rules.common cimport broadcasting, scalars, unchanged, unknown_shapes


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


cdef int64_t count_placeholders(Span text, Span mark) except -1 with gil:
    """An empty placeholder stands between any two characters."""
    return bytes_of(text).count(bytes_of(mark)) if mark.size else max(text.size - 1, 0)


cdef int format_strings(Context c) except -1 nogil:
    count = count_placeholders(c.attr_text("template")[0], c.attr_text("placeholder")[0])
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


cdef int decode_padded(Context c) except -1 nogil:
    width = size(element_size(c.output_dtype(0)))
    return c.set_output(0, c.append(c.input(0), c.divide_exactly(c.size_from(1), width)))


cdef int check_defaults(Context c) except -1 nogil:
    """Each of `record_defaults` has at most one element."""
    start = c.input_start("record_defaults")
    for index in range(start, start + c.input_length("record_defaults")):
        default = c.with_rank_at_most(c.input(index), 1)
        if c.rank(default) == 1 and value(c.at(default, 0)) > 1:
            fail("input {} is a default, so it cannot have {} elements", index, value(c.at(default, 0)))
    return 0


cdef int decode_csv(Context c) except -1 nogil:
    check_defaults(c)
    return c.set_outputs(c.input(0))


cdef int csv_dataset(Context c) except -1 nogil:
    check_defaults(c)
    if c.op_is("CSVDatasetV2"):
        c.ranked_input(c.num_inputs - 1, 1)
    return apply(c, "<2 [] [] [] [] [] [] [?] -> []")


cdef int decode_proto(Context c) except -1 nogil:
    c.set_output(0, c.append(c.input(0), size(c.num_outputs - 1)))
    for index in range(1, c.num_outputs):
        c.set_output(index, c.append(c.input(0), c.unknown()))
    return 0


cdef int encode_proto(Context c) except -1 nogil:
    batch = Shape.UNKNOWN
    for index in range(1, c.num_inputs):
        batch = c.merge(batch, c.subshape(c.with_rank_at_least(c.input(index), 2), 0, -1))
    return c.set_output(0, batch)


cdef int set_each(Context c, const char* argument, int64_t count, Shape shape) except -1 nogil:
    if c.output_length(argument) != count:
        fail_on(literal(argument), "it has {} {name}, but needs {}", c.output_length(argument), count)
    start = c.output_start(argument)
    for index in range(start, start + count):
        c.set_output(index, c.with_fresh_unknowns(shape))
    return 0


cdef int sparse_features(
    Context c, const char* indices, const char* values, const char* shapes, Shape leading
) except -1 nogil:
    """`leading` is the batch, if there is one, and then the steps of a feature list."""
    count = c.output_length(indices)
    rank = size(c.rank(leading) + 1) if c.has_rank(leading) else c.unknown()
    set_each(c, indices, count, c.matrix(c.unknown(), rank))
    set_each(c, values, count, c.new_shape(1))
    return set_each(c, shapes, count, c.vector(rank))


cdef int dense_features(
    Context c, const char* values, const char* shapes, Shape leading, bint may_be_empty=False,
) except -1 nogil:
    start, count = c.output_start(values), c.output_length(values)
    require_listed(c, shapes, count)
    for i in range(count):
        shape = c.attr_shape_at(shapes, i)
        if not c.has_rank(shape):
            fail_on(literal(shapes), "shape {} in attr {name} has no rank", i)
        for axis in range(c.rank(shape)):
            dim = c.at(shape, axis)
            if (dim == Dim.ZERO and not may_be_empty) or (axis and not known(dim)):
                fail_on(literal(shapes), "shape {} in attr {name} needs a positive size on axis {}", i, axis)
        c.set_output(start + i, c.concatenate(c.with_fresh_unknowns(leading), shape))
    return 0


cdef int ragged_features(Context c, const char* values, const char* splits, Shape batch) except -1 nogil:
    count = c.output_length(values)
    set_each(c, values, count, c.new_shape(1))
    rows = c.at(batch, 0) if c.rank(batch) == 1 else c.unknown()
    return set_each(c, splits, count, c.vector(c.add(rows, Dim.ONE)))


cdef int require_listed(Context c, const char* attr, int64_t count) except -1 nogil:
    if c.attr_length(attr) != count:
        fail_on(literal(attr), "attr {name} lists {} items, but needs {}", c.attr_length(attr), count)
    return 0


cdef int example_features(Context c, Shape batch) except -1 nogil:
    sparse_features(c, "sparse_indices", "sparse_values", "sparse_shapes", batch)
    return dense_features(c, "dense_values", "dense_shapes", batch)


cdef int parse_examples(Context c) except -1 nogil:
    c.ranked_input(1, 1)
    require_listed(c, "Tdense", c.attr_int("Ndense"))
    return example_features(c, c.ranked_input(0, 1))


cdef int parse_examples_v2(Context c) except -1 nogil:
    apply(c, "<2 <2")
    example_features(c, c.input(0))
    return ragged_features(c, "ragged_values", "ragged_row_splits", c.input(0))


cdef int parse_single_example(Context c) except -1 nogil:
    require_listed(c, "sparse_keys", c.attr_int("num_sparse"))
    require_listed(c, "dense_keys", c.attr_length("Tdense"))
    return example_features(c, c.ranked_input(0, 0))


cdef int sequence_features(Context c, Shape batch) except -1 nogil:
    steps = c.append(batch, c.unknown())
    require_listed(c, "feature_list_dense_types", c.attr_int("Nfeature_list_dense"))
    sparse_features(c, "context_sparse_indices", "context_sparse_values", "context_sparse_shapes", batch)
    dense_features(c, "context_dense_values", "context_dense_shapes", batch, may_be_empty=True)
    sparse_features(
        c, "feature_list_sparse_indices", "feature_list_sparse_values", "feature_list_sparse_shapes", steps
    )
    return dense_features(c, "feature_list_dense_values", "feature_list_dense_shapes", steps)


cdef int batch_of_sequences(Context c, Shape batch) except -1 nogil:
    sequence_features(c, batch)
    return set_each(c, "feature_list_dense_lengths", c.attr_int("Nfeature_list_dense"), batch)


cdef int parse_sequences(Context c) except -1 nogil:
    c.ranked_input(1, 1)
    require_listed(c, "Tcontext_dense", c.attr_int("Ncontext_dense"))
    require_listed(c, "context_sparse_keys", c.attr_int("Ncontext_sparse"))
    require_listed(c, "context_dense_keys", c.attr_int("Ncontext_dense"))
    require_listed(c, "feature_list_sparse_keys", c.attr_int("Nfeature_list_sparse"))
    require_listed(c, "feature_list_dense_keys", c.attr_int("Nfeature_list_dense"))
    return batch_of_sequences(c, c.ranked_input(0, 1))


cdef int parse_sequences_v2(Context c) except -1 nogil:
    apply(c, "<2 <2")
    batch = c.input(0)
    batch_of_sequences(c, batch)
    ragged_features(c, "context_ragged_values", "context_ragged_row_splits", batch)
    ragged_features(c, "feature_list_ragged_values", "feature_list_ragged_outer_splits", batch)
    count = c.output_length("feature_list_ragged_values")
    return set_each(c, "feature_list_ragged_inner_splits", count, c.new_shape(1))


cdef int parse_single_sequence(Context c) except -1 nogil:
    apply(c, "[] [?]")
    require_listed(c, "Tcontext_dense", c.attr_int("Ncontext_dense"))
    return sequence_features(c, Shape.SCALAR)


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

define("S -> [S,?]", "DecodeRaw")
register(decode_padded, "DecodePaddedRaw")
register(decode_csv, "DecodeCSV")
register(csv_dataset, "CSVDataset CSVDatasetV2 ExperimentalCSVDataset")
register(decode_proto, "DecodeProtoV2")
register(encode_proto, "EncodeProto")
register(scalars, "SerializeTensor")
register(unknown_shapes, "ParseTensor")
register(parse_examples, "ParseExample")
register(parse_examples_v2, "ParseExampleV2")
register(parse_single_example, "ParseSingleExample")
register(parse_sequences, "ParseSequenceExample")
register(parse_sequences_v2, "ParseSequenceExampleV2")
register(parse_single_sequence, "ParseSingleSequenceExample")
