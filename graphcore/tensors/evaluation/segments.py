"""Reductions over the rows that share an id, and counts by bin."""

from typing import Any

import numpy as np

from graphcore.tensors.evaluation.kernels import (
    FLOATS,
    REALS,
    WIDE_FLOATS,
    WIDE_SIGNED,
    Call,
    Result,
    decline_if,
    decline_mixed_zeros,
    decline_non_finite,
    is_float,
    kernel,
    require,
    require_indices,
    scalar,
    summable,
    vector,
)
from graphcore.tensors.layout import Array

_COMBINERS: dict[str, Any] = {"Prod": np.multiply, "Max": np.maximum, "Min": np.minimum}


def _finite_range(x: Array) -> tuple[Any, Any]:
    if not is_float(x):
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    # While a kernel runs, subnormal floats are zero, and np.finfo would warn of that.
    highest = np.nextafter(np.array(np.inf, x.dtype), np.zeros((), x.dtype))
    return -highest, highest


def _reduce_rows(call: Call, rows: Array, ids: Array, count: int) -> Array:
    """Combines rows in their order, as the op's name says. An empty segment has the neutral value."""
    combine = next((one for name, one in _COMBINERS.items() if name in call.op_type), np.add)
    start = combine.identity
    if start is None:
        decline_non_finite(rows)
        decline_mixed_zeros(rows)
        lowest, highest = _finite_range(rows)
        start = lowest if combine is np.maximum else highest
    result = call.full((count, *rows.shape[1:]), start)
    combine.at(result, ids, rows)
    return result


@kernel("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin", REALS)
def _unsorted(call: Call, x: Array, ids: Array, count: Array) -> Result:
    require(x.shape[: ids.ndim] == ids.shape, "the ids do not match the rows")
    rows, ids = x.reshape(ids.size, *x.shape[ids.ndim :]), ids.ravel()
    return _reduce_rows(call, rows[ids >= 0], ids[ids >= 0], scalar(count))


@kernel("SegmentSum SegmentProd SegmentMax SegmentMin", REALS)
@kernel("SegmentMean", FLOATS)
def _sorted(call: Call, x: Array, ids: Array, count: int | None = None) -> Result:
    require(ids.ndim == 1 and x.shape[:1] == ids.shape, "the ids do not match the rows")
    require((ids[:-1] <= ids[1:]).all(), "the ids are not sorted")
    if count is None:
        count = int(ids[-1]) + 1 if ids.size else 0
    require_indices(ids, count)
    call.allow((count, *x.shape[1:]))
    sizes = np.bincount(ids, minlength=count)
    if call.op_type == "SegmentProd":
        decline_if(x.itemsize == 2 and is_float(x), "a product of 16-bit floats is imprecise")
    elif call.op_type not in ("SegmentMax", "SegmentMin"):
        summable(int(sizes.max(initial=0)), x)
    result = _reduce_rows(call, x, ids, count)
    divisors = np.maximum(sizes, 1).reshape(-1, *[1] * (x.ndim - 1))
    if "Mean" in call.op_type or "SqrtN" in call.op_type:
        return result / (divisors if "Mean" in call.op_type else np.sqrt(divisors))
    if call.op_type in ("SegmentMax", "SegmentMin"):
        result[sizes == 0] = 0
    return result


@kernel("SparseSegmentSum SparseSegmentSumWithNumSegments", REALS)
@kernel("SparseSegmentMean SparseSegmentMeanWithNumSegments", FLOATS)
@kernel("SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments", FLOATS)
def _sparse(call: Call, x: Array, indices: Array, ids: Array, count: Array | None = None) -> Result:
    require(indices.ndim == 1, "the indices are not a vector")
    require_indices(indices, len(x))
    call.allow((indices.size, *x.shape[1:]))
    return _sorted(call, x[indices], ids, None if count is None else scalar(count))


@kernel("Bincount DenseBincount", WIDE_FLOATS | WIDE_SIGNED, typed_input=2)
def _count_bins(call: Call, x: Array, size: Array, weights: Array) -> Result:
    is_dense, bins = call.op_type == "DenseBincount", scalar(size)
    require(not is_dense or x.ndim in (1, 2), "its input is neither a vector nor a matrix")
    require(not weights.size or weights.shape == x.shape, "the weights do not match the input")
    require((x >= 0).all(), "a value is negative")
    by_row = is_dense and x.ndim == 2
    counts, counted = call.full((len(x), bins) if by_row else (bins,)), x < bins
    places = (np.nonzero(counted)[0], x[counted]) if by_row else x[counted]
    if is_dense and call.attrs["binary_output"]:
        counts[places] = 1
    else:
        np.add.at(counts, places, weights[counted] if weights.size else 1)
    return counts


@kernel("HistogramFixedWidth", WIDE_FLOATS | WIDE_SIGNED)
def _histogram(call: Call, x: Array, bounds: Array, size: Array) -> Result:
    (low, high), bins = vector(bounds), scalar(size)
    require(low < high and bins > 0, "it has no bins")
    call.allow((bins,))
    offsets, width = np.maximum(x.ravel(), bounds[0]) - bounds[0], bounds[1:] - bounds[:1]
    decline_non_finite(offsets, width)
    decline_if((offsets < 0).any() or width[0] <= 0, "the range overflows")
    decline_if(high / bins <= low / bins, "its bins have no width")
    places = np.minimum(offsets.astype(np.float64) / (high / bins - low / bins), bins - 1)
    return np.bincount(places.astype(np.int64), minlength=bins)
