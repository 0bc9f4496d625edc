"""DTensor's layouts.

A layout reads "sharding_specs:x,unsharded, mesh:name|x=2,y=4|devices...": each axis of the tensor is
whole, or is spread along one named axis of a mesh of devices.
"""

from libc.stdint cimport int64_t
from libc.string cimport memchr

from graphcore._core.base.faults cimport fail, fail_on
from graphcore._core.base.span cimport Span, after, same, span, spells, starts_with
from graphcore._core.dims.dim cimport Dim, size
from graphcore._core.dims.shapes cimport MAX_RANK
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.collectives cimport shared_out, times
from graphcore._core.rules.common cimport unchanged


cdef enum:
    MOST_DIGITS = 18  # of a number that is sure to fit in 64 bits


cdef struct Layout:
    int rank
    Span[MAX_RANK] specs
    Dim[MAX_RANK] shards


cdef Span take_until(Span* text, char separator) noexcept nogil:
    """Removes the first piece of the text, and the separator after it if there is one."""
    cdef const char* found = <const char*>memchr(text.data, separator, text.size) if text.size else NULL
    piece = span(text.data, found - <const char*>text.data if found else text.size)
    text[0] = after(text[0], piece.size + (found != NULL))
    return piece


cdef Dim mesh_size(Span mesh_axes, Span name) except Dim.ERROR nogil:
    cdef int64_t number = 0
    while mesh_axes.size:
        digits = take_until(&mesh_axes, c",")
        if not same(take_until(&digits, c"="), name):
            continue
        for at in range(digits.size):
            if not c"0" <= digits.data[at] <= c"9" or at == MOST_DIGITS:
                fail_on(name, "the size of mesh axis {name} is no number")
            number = 10 * number + digits.data[at] - c"0"
        if number:
            return size(number)
    fail_on(name, "a layout uses the axis {name}, but its mesh has no devices along one")


cdef int read_layout(Context c, const char* name, Layout* layout) except -1 nogil:
    text = mesh = c.attr_text(name)[0]
    layout.rank = 0
    if spells(text, "empty_layout") or starts_with(text, "maximal:"):
        return 0
    specs = take_until(&mesh, c" ")
    kind = take_until(&specs, c":")
    take_until(&mesh, c"|")
    mesh_axes = take_until(&mesh, c"|")
    if not mesh.size or not (spells(kind, "sharding_specs") or spells(kind, "parted")):
        fail_on(text, "{name} is not a layout")
    while not spells(specs, "scalar,") and memchr(specs.data, c",", specs.size):
        if layout.rank == MAX_RANK:
            fail("a layout has more than {} axes", MAX_RANK)
        spec = layout.specs[layout.rank] = take_until(&specs, c",")
        if spells(spec, "unsharded"):
            layout.shards[layout.rank] = Dim.ONE
        elif spells(spec, "any") or spells(spec, "match"):
            layout.shards[layout.rank] = c.unknown()
        else:
            layout.shards[layout.rank] = mesh_size(mesh_axes, spec)
            for axis in range(layout.rank):
                if same(layout.specs[axis], spec):
                    fail_on(spec, "a layout spreads two axes along mesh axis {name}")
        layout.rank += 1
    return 0


cdef int change_layout(Context c) except -1 nogil:
    """From one device's shard in the input layout to its shard in the output layout."""
    cdef Layout old, new
    shape = c.input(0)
    if not c.has_rank(shape):
        return 0
    read_layout(c, "input_layout", &old)
    read_layout(c, "output_layout", &new)
    if not c.rank(shape) == old.rank == new.rank:
        fail("its input has rank {}, but its layouts have {} and {} axes", c.rank(shape), old.rank, new.rank)
    for axis in range(old.rank):
        if same(old.specs[axis], new.specs[axis]):
            continue
        if c.op_is("DTensorAllGather") and not spells(new.specs[axis], "unsharded"):
            fail("gathering cannot spread axis {} in a new way", axis)
        if c.op_is("DTensorAllScatter") and not spells(old.specs[axis], "unsharded"):
            fail("scattering cannot change axis {}, which is spread already", axis)
        shape = shared_out(c, times(c, shape, axis, old.shards[axis]), axis, new.shards[axis])
    return c.set_output(0, shape)


register(change_layout, "DTensorAllGather DTensorAllScatter DTensorAllToAll")
register(unchanged, "CopyToMesh CopyToMeshGrad DTensorAllReduce Relayout RelayoutLike")
define("[] [n] [n] -> ?", "DTensorRestoreV2")
