"""Decompositions, solvers and Fourier transforms."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, known, value
from graphcore._core.dims.shapes cimport Shape, require_size
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport unknown_shapes
from graphcore._core.rules.products cimport batch_of


cdef Shape stack_of(Context c, Shape batch, Dim rows, Dim columns) except Shape.ERROR nogil:
    return c.concatenate(batch, c.matrix(rows, columns))


cdef Dim side_of(Context c, Shape squares) except Dim.ERROR nogil:
    return c.merge_dims(c.dim(squares, -2), c.dim(squares, -1))


cdef Shape not_computed(Context c) except Shape.ERROR nogil:
    """An output that an attr turns off. It is declared empty, but a CPU leaves a scalar there."""
    return Shape.UNKNOWN if c.symbolic else c.vector(Dim.ZERO)


cdef int eigen(Context c) except -1 nogil:
    apply(c, "[B,n,n] -> [B,n] [B,n,n]")
    return 0 if c.attr_bool("compute_v") else c.set_output(1, not_computed(c))


cdef int packed_eigen(Context c) except -1 nogil:
    """A row of eigenvalues on top of the eigenvectors."""
    batch, side = batch_of(c, c.input(0)), side_of(c, c.input(0))
    return c.set_output(0, stack_of(c, batch, c.add(side, Dim.ONE), side))


cdef int qr(Context c) except -1 nogil:
    batch, rows, columns = batch_of(c, c.input(0)), c.dim(c.input(0), -2), c.dim(c.input(0), -1)
    inner = rows if c.attr_bool("full_matrices") else c.min(rows, columns)
    c.set_output(0, stack_of(c, batch, rows, inner))
    return c.set_output(1, stack_of(c, batch, inner, columns))


cdef int svd(Context c) except -1 nogil:
    batch, rows, columns = batch_of(c, c.input(0)), c.dim(c.input(0), -2), c.dim(c.input(0), -1)
    least = c.min(rows, columns)
    c.set_output(0, c.append(batch, least))
    if not c.attr_bool("compute_uv"):
        c.set_output(1, not_computed(c))
        return c.set_output(2, not_computed(c))
    full = c.attr_bool("full_matrices")
    c.set_output(1, stack_of(c, batch, rows, rows if full else least))
    return c.set_output(2, stack_of(c, batch, columns, columns if full else least))


cdef int set_broadcast_solution(Context c, Dim side) except -1 nogil:
    rhs = c.input(1)
    batch = c.broadcast(batch_of(c, c.input(0)), batch_of(c, rhs))
    return c.set_output(0, stack_of(c, batch, c.merge_dims(side, c.dim(rhs, -2)), c.dim(rhs, -1)))


cdef int triangular_solve(Context c) except -1 nogil:
    return set_broadcast_solution(c, side_of(c, c.with_rank_at_least(c.input(0), 2)))


cdef int banded_solve(Context c) except -1 nogil:
    bands = c.with_rank_at_least(c.input(0), 2)
    count, side = c.dim(bands, -2), c.dim(bands, -1)
    if count == Dim.ZERO:
        fail("the matrix needs at least one band")
    if known(side) and value(count) > value(side):
        fail("a matrix of size {} cannot have {} bands", value(side), value(count))
    return set_broadcast_solution(c, side)


cdef int like_right_side(Context c) except -1 nogil:
    """Of the tridiagonal ops, whose last input it is."""
    if c.num_inputs == 2:
        apply(c, "[B,3,m] [B,m,?]")
    else:
        apply(c, "[B,1,m] [B,1,m] [B,1,m] [B,?,?]")
    return c.set_output(0, c.input(c.num_inputs - 1))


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


define("[B,n,n] -> [B,n,n]", """
    Cholesky CholeskyGrad MatrixExponential MatrixInverse MatrixLogarithm MatrixSquareRoot
""")
define("[B,n,n] -> B", "MatrixDeterminant")
define("[B,n,n] -> B B", "LogMatrixDeterminant")
define("[B,n,n] -> [B,n,n] [B,n]", "Lu")
register(eigen, "Eig SelfAdjointEigV2")
register(packed_eigen, "SelfAdjointEig")
register(qr, "Qr")
register(svd, "Svd")

define("[B,n,n] [B,n,k] -> [B,n,k]", "MatrixSolve")
define("[B,m,n] [B,m,k] [] -> [B,n,k]", "MatrixSolveLs")
register(triangular_solve, "MatrixTriangularSolve")
register(banded_solve, "BandedTriangularSolve")
register(like_right_side, "TridiagonalMatMul TridiagonalSolve")

define("[B,a] -> [B,a]", "FFT IFFT")
define("[B,a,b] -> [B,a,b]", "FFT2D IFFT2D")
define("[B,a,b,c] -> [B,a,b,c]", "FFT3D IFFT3D")
register(rfft, "RFFT RFFT2D RFFT3D")
register(irfft, "IRFFT IRFFT2D IRFFT3D")
register(transform_along_axes, "FFTND IFFTND IRFFTND RFFTND")

# Only the oldest graphs may hold these.
register(unknown_shapes, """
    BatchCholesky BatchCholeskyGrad BatchFFT BatchFFT2D BatchFFT3D BatchIFFT BatchIFFT2D BatchIFFT3D
    BatchMatrixDeterminant BatchMatrixInverse BatchMatrixSolve BatchMatrixSolveLs BatchMatrixTriangularSolve
    BatchSelfAdjointEig BatchSelfAdjointEigV2 BatchSvd
""")
