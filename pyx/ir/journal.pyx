"""Records a graph's changes, so that they can be undone."""


cdef class Journal:
    def __cinit__(self):
        self.undo = []

    cdef Change* note(self, void* graph, ChangeKind kind, int32_t index) except NULL nogil:
        change = self.changes.extend(1)
        change.graph, change.kind, change.index = graph, kind, index
        return change

    cdef int on_rollback(self, undo) except -1:
        if self.depth:
            self.undo.append(undo)
        return 0
