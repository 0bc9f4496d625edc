"""Decompositions and solvers."""

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport Dim, known, value
from graphcore._core.dims.shapes cimport Shape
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


cdef int tridiagonal_solve(Context c) except -1 nogil:
    apply(c, "[B,3,m] [B,m,?]")
    return c.set_output(0, c.input(1))


cdef int tridiagonal_product(Context c) except -1 nogil:
    """The diagonals above, on and below the main one, each as one row; then the matrices."""
    apply(c, "[...,1,?] [B,1,m] [B,1,?] [B,m,?]")
    c.merge(c.input(0), c.input(1))
    c.merge(c.input(2), c.input(1))
    return c.set_output(0, c.input(3))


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
register(tridiagonal_solve, "TridiagonalSolve")
register(tridiagonal_product, "TridiagonalMatMul")

# Only the oldest graphs may hold these.
register(unknown_shapes, """
    BatchCholesky BatchCholeskyGrad BatchMatrixDeterminant BatchMatrixInverse BatchMatrixSolve
    BatchMatrixSolveLs BatchMatrixTriangularSolve BatchSelfAdjointEig BatchSelfAdjointEigV2 BatchSvd
""")
