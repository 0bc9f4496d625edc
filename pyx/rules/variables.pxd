# Refuses a dtype other than the one that handle data holds.
cdef int require_dtype(const char* contents, int held, int asked) except -1 nogil
