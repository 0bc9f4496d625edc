from libc.stdint cimport int32_t

from graphcore._core.infer.updating cimport ShapeUpdater


# Marks as OUTDATED each Merge whose loop now feeds back another shape, and tells whether there was one.
# It looks at the updater's changes from `first_change` on.
cdef bint outdate_loop_variables(ShapeUpdater updater, int32_t first_change) except -1
