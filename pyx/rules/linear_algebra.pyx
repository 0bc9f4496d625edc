"""Decompositions, solvers, and ops that make, read or replace the diagonals of matrices."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.faults cimport fail
from graphcore._core.dims.dim cimport ADD, MINIMUM, SUBTRACT, Dim, known, size, value
from graphcore._core.dims.shapes cimport END, Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.infer.shape_patterns cimport apply
from graphcore._core.rules.common cimport known_dim, unchanged, unknown_shapes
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


cdef struct Band:  # diagonals, counted upwards from the main one
    int64_t lowest
    int64_t highest
    int64_t count
    int64_t rows_skipped  # before its longest diagonal starts
    int64_t columns_skipped


cdef bint read_band(Context c, int32_t index, Band* band) except -1 nogil:
    """False if it is not a constant."""
    ends = c.constant(index)
    if not ends.known or not c.fully_known(c.input(index)):
        return False
    if not 1 <= ends.count <= 2:
        fail("k has {} elements, but names one diagonal or the two ends of a band", ends.count)
    lowest, highest = ends.items[0], ends.items[ends.count - 1]
    if lowest > highest:
        fail("a band cannot run from diagonal {} down to {}", lowest, highest)
    band[0] = Band(lowest, highest, highest - lowest + 1, max(-highest, 0), max(lowest, 0))
    return True


cdef int require_inside(Context c, const Band* band, Shape matrices) except -1 nogil:
    rows, columns = value(c.dim(matrices, -2)), value(c.dim(matrices, -1))
    if rows < 0 or columns < 0:
        return 0
    for end in range(2):
        diagonal = band.highest if end else band.lowest
        if diagonal != 0 and not -rows < diagonal < columns:
            fail("a matrix of {} by {} has no diagonal {}", rows, columns, diagonal)
    return 0


cdef int diag(Context c) except -1 nogil:
    shape = c.with_rank_at_least(c.input(0), 1)
    return c.set_output(0, c.concatenate(shape, shape))


cdef int diag_part(Context c) except -1 nogil:
    shape = c.input(0)
    if not c.has_rank(shape):
        return 0
    if c.rank(shape) == 0 or c.rank(shape) % 2:
        fail("its input has rank {}, but needs an even one above 0", c.rank(shape))
    half = c.rank(shape) // 2
    return c.set_output(0, c.merge(c.subshape(shape, 0, half), c.subshape(shape, half, END)))


cdef int matrix_diag_part(Context c) except -1 nogil:
    shape = c.with_rank_at_least(c.input(0), 2)
    return c.set_output(0, c.append(c.subshape(shape, 0, -2), c.min(c.dim(shape, -2), c.dim(shape, -1))))


cdef int band_part(Context c) except -1 nogil:
    cdef Band band
    apply(c, "[...,?,?] <2 []")
    matrices = c.input(0)
    if not c.has_rank(matrices) or not read_band(c, 1, &band):
        return 0
    require_inside(c, &band, matrices)
    rows = c.combine(SUBTRACT, c.dim(matrices, -2), size(band.rows_skipped))
    columns = c.combine(SUBTRACT, c.dim(matrices, -1), size(band.columns_skipped))
    batch = c.subshape(matrices, 0, -2)
    if band.count > 1:
        batch = c.append(batch, size(band.count))
    return c.set_output(0, c.append(batch, c.combine(MINIMUM, rows, columns)))


cdef Dim band_side(Context c, Dim asked, Dim least, Dim other_asked, Dim other_least) except Dim.ERROR nogil:
    """A side asked to be -1 is the least that holds the band, but two such sides make a square."""
    if known(asked) and asked != size(-1):
        if value(asked) < max(value(least), 0):
            fail("a matrix side of {} is too short for the diagonals", value(asked))
        return asked
    if c.bounds(asked).low >= 0:
        return asked
    if known(other_least) and value(other_asked) > value(other_least):
        return least  # the band has to reach one of the far edges
    if not known(asked):
        return c.unknown()
    if c.bounds(other_asked).low >= 0:
        return least
    square = c.max(least, other_least)
    return square if other_asked == size(-1) or square == least else c.unknown()


cdef int matrix_from_band(Context c) except -1 nogil:
    cdef Band band
    apply(c, "[...,?] <2 [] [] []")
    diagonals = c.input(0)
    if not c.has_rank(diagonals) or not read_band(c, 1, &band):
        return 0
    if band.count > 1:
        c.with_value(known_dim(c, 0, -2), band.count)
    least_rows = c.combine(ADD, c.dim(diagonals, -1), size(band.rows_skipped))
    least_columns = c.combine(ADD, c.dim(diagonals, -1), size(band.columns_skipped))
    asked_rows, asked_columns = c.scalar(2), c.scalar(3)
    if value(asked_rows) >= 0 and value(asked_columns) >= 0:
        known_dim(c, 0, -1)
    rows = band_side(c, asked_rows, least_rows, asked_columns, least_columns)
    columns = band_side(c, asked_columns, least_columns, asked_rows, least_rows)
    if c.dims_conflict(rows, least_rows) and c.dims_conflict(columns, least_columns):
        fail("the diagonals are too short for a matrix of {} by {}", value(rows), value(columns))
    batch = c.subshape(diagonals, 0, -2 if band.count > 1 else -1)
    return c.set_output(0, c.concatenate(batch, c.matrix(rows, columns)))


cdef int set_batch(Context c, Shape matrices, Shape batch) except -1 nogil:
    if not c.fully_known(matrices):
        matrices = c.merge(matrices, c.concatenate(batch, c.new_shape(2)))
    return c.set_output(0, matrices)


cdef int matrix_set_diag(Context c) except -1 nogil:
    matrices, diagonals = c.with_rank_at_least(c.input(0), 2), c.with_rank_at_least(c.input(1), 1)
    if c.has_rank(matrices):
        diagonals = c.with_rank(diagonals, c.rank(matrices) - 1)
    c.merge_dims(c.min(c.dim(matrices, -2), c.dim(matrices, -1)), c.dim(diagonals, -1))
    return set_batch(c, matrices, c.subshape(diagonals, 0, -1))


cdef int set_band(Context c) except -1 nogil:
    cdef Band band
    apply(c, "[...,?,?] [...,?] <2")
    matrices, diagonals = c.input(0), c.input(1)
    is_constant = read_band(c, 2, &band)
    if not c.has_rank(matrices):
        if is_constant:
            set_batch(c, matrices, c.subshape(diagonals, 0, -2 if band.count > 1 else -1))
        return 0
    rank = c.rank(matrices)
    c.with_rank_at_most(c.with_rank_at_least(diagonals, rank - 1), rank)
    if is_constant:
        require_inside(c, &band, matrices)
        c.with_rank(diagonals, rank if band.count > 1 else rank - 1)
    return set_batch(c, matrices, c.subshape(diagonals, 0, rank - 2))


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

register(diag, "Diag")
register(diag_part, "DiagPart")
define("[B,n] -> [B,n,n]", "MatrixDiag")
register(matrix_from_band, "MatrixDiagV2 MatrixDiagV3")
register(matrix_diag_part, "MatrixDiagPart")
register(band_part, "MatrixDiagPartV2 MatrixDiagPartV3")
register(matrix_set_diag, "MatrixSetDiag")
register(set_band, "MatrixSetDiagV2 MatrixSetDiagV3")
register(unchanged, "MatrixBandPart")
register(unknown_shapes, "BatchMatrixBandPart BatchMatrixDiag BatchMatrixDiagPart BatchMatrixSetDiag")
