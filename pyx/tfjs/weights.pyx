"""Decodes the weights that a manifest lists, and puts them back into their constants.

Problems raise ValueError, with a message that goes on from the model's name.
"""

cimport cython
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from graphcore._core.base.buffers cimport view_span
from graphcore._core.base.span cimport bytes_of, span
from graphcore._core.ops.tensor_values cimport element_count
from graphcore._core.tensors.arrays cimport numpy_dtype, string_array
from graphcore._core.tensors.writing cimport tensor_bytes
from graphcore._core.tfjs.nodes cimport attr_of
from graphcore._core.views.dtype cimport DType, as_dtype

import numpy as np


cdef enum:
    MOST_AXES = 32
    SMALL = 1 << 14  # A weight of fewer bytes is serialised at once.
    LENGTH_SIZE = 4  # A number of this size comes before each string.

cdef object ndarray = np.ndarray
cdef DType STRING = as_dtype("string")
cdef dict STORED = {
    name: as_dtype(name)
    for name in ("float32", "int32", "bool", "complex64", "float16", "uint8", "uint16", "string")
}
# JavaScript lacks these dtypes, so the converter stores them as others. JSON has their name or their number.
cdef dict CONVERTED = {
    spelling: as_dtype(number)
    for name, number in (("DT_INT64", 9), ("DT_DOUBLE", 2), ("DT_HALF", 19), ("DT_COMPLEX128", 18))
    for spelling in (name, number)
}


@cython.final
cdef class Weights:
    # The graph and its initialiser may each have a constant of one name. The next one to use comes last.
    cdef dict waiting

    def __cinit__(self, list weights not None):
        """Takes the weights that `split_group` lists."""
        self.waiting = {}
        for weight in reversed(weights):
            self.waiting.setdefault(weight[0], []).append(weight)

    def fill(self, dict constant not None):
        """Gives a Const its value, and returns the number of elements if that is a vector, or else 0."""
        cdef list waiting = self.waiting.get(constant["name"])
        cdef DType dtype, declared
        cdef tuple shape
        if not waiting:
            return own_length(constant)
        _, dtype, shape, array = waiting.pop()
        declared = CONVERTED.get(attr_of(constant, "dtype").get("type"))
        if declared is not None and dtype is not STRING:
            dtype, array = declared, array.astype(numpy_dtype(declared))
        if dtype is STRING or array.nbytes < SMALL:
            tensor = memoryview(tensor_bytes(array, dtype)[0])
        else:  # The encoder copies the content straight to its place.
            sizes = {"dim": [{"size": size} for size in shape]}
            tensor = {"dtype": dtype.as_datatype_enum, "tensorShape": sizes, "tensorContent": array.data}
        cdef dict attrs = constant.get("attr") or {}
        attrs["dtype"], attrs["value"] = {"type": dtype.as_datatype_enum}, {"tensor": tensor}
        constant["attr"] = attrs
        return shape[0] if len(shape) == 1 else 0


def split_group(memoryview content not None, list entries not None):
    """Lists each weight's name, dtype, shape and array, and counts the bytes that the weights need.

    The weights lie end to end. Those that run past the end of the content are left out.
    """
    cdef DType dtype, stored
    cdef object at = 0
    weights = []
    for entry in entries:
        name, shape, dtype = described(entry)
        quantisation = (<dict>entry).get("quantization")
        stored = dtype if quantisation is None else quantised_dtype(quantisation, name, dtype)
        start = at
        if dtype is STRING:
            strings = []
            at = take_strings(content, start, element_count(shape), strings)
        else:
            at = start + element_count(shape) * stored.size
        if at > len(content):
            continue
        if dtype is STRING:
            array = string_array(strings).reshape(shape)
        else:
            array = ndarray(shape, numpy_dtype(stored), content, start)
        if quantisation is not None:
            array = dequantised(array.reshape(-1), quantisation, numpy_dtype(dtype)).reshape(shape)
        weights.append((name, dtype, shape, array))
    return weights, at


cdef object own_length(dict constant):
    """A constant that the manifest does not list must hold its values itself, unless it is empty."""
    tensor = attr_of(constant, "value").get("tensor") or {}
    sizes = [int(dim.get("size", 0)) for dim in (tensor.get("tensorShape") or {}).get("dim") or ()]
    if all(sizes) and not any([tensor[key] for key in tensor if key.endswith(("Val", "Content"))]):
        raise ValueError(f"its weightsManifest has no values for the constant {constant['name']!r}")
    return sizes[0] if len(sizes) == 1 else 0


cdef tuple described(entry):
    """Returns the name, the shape and the dtype in an entry of the manifest."""
    try:
        name, listed, dtype = entry["name"], entry["shape"], entry["dtype"]
    except (TypeError, KeyError):
        raise ValueError("a weight in its weightsManifest lacks a name, a shape or a dtype") from None
    shape = [int(size) for size in listed if isinstance(size, (int, float)) and 0 <= size <= 0x7FFFFFFF]
    if shape != listed or len(shape) > MOST_AXES:
        raise ValueError(f"the weight {name!r} has the shape {listed}")
    if dtype not in STORED:
        raise ValueError(f"the weight {name!r} has the unknown dtype {dtype!r}")
    return name, tuple(shape), STORED[dtype]


cdef DType quantised_dtype(quantisation, name, DType dtype):
    """Returns the dtype in which a quantised weight is stored."""
    stored = quantisation.get("dtype") if isinstance(quantisation, dict) else None
    if stored == "float16" and dtype.name == "float32":
        return STORED[stored]
    if stored in ("uint8", "uint16") and dtype.name in ("float32", "int32"):
        if all([isinstance(quantisation.get(key), (int, float)) for key in ("min", "scale")]):
            return STORED[stored]
    raise ValueError(f"the {dtype.name} weight {name!r} has the unknown quantisation {quantisation!r}")


cdef object take_strings(memoryview content, start, count, list strings):
    """Returns the end of the strings, which lies past that of the content if it has too few."""
    cdef uint32_t length = 0
    whole = view_span(content)
    if start > whole.size:
        return start
    cdef int64_t at = start
    while len(strings) < count:
        if whole.size - at < LENGTH_SIZE:
            return at + LENGTH_SIZE
        memcpy(&length, whole.data + at, LENGTH_SIZE)
        at += LENGTH_SIZE + <int64_t>length
        if at > whole.size:
            break
        strings.append(bytes_of(span(whole.data + at - length, length)))
    return at


cdef object dequantised(stored, dict quantisation, element):
    """Computes in float64 and then rounds, as JavaScript does. A large weight looks its values up."""
    if quantisation["dtype"] == "float16":
        return stored.astype(element)
    levels = 1 << 8 * stored.itemsize
    steps = np.arange(levels) if stored.size > levels else stored
    with np.errstate(all="ignore"):
        values = steps.astype(np.float64) * float(quantisation["scale"]) + float(quantisation["min"])
        result = (np.floor(values + 0.5) if element.kind == "i" else values).astype(element)
    return result if steps is stored else result[stored]
