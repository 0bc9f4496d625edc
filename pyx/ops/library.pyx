"""The function library."""

from graphcore._core.base.faults cimport fail_on
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport bytes_of, same
from graphcore._core.ops.registry cimport builtin_count, find_registered
from graphcore._core.wire.fields cimport (
    FUNCTION_SIGNATURE, GRADIENT_FUNCTION, GRADIENT_OF, LIBRARY_FUNCTION, LIBRARY_GRADIENT,
    LIBRARY_REGISTERED_GRADIENT, OP_NAME,
)
from graphcore._core.wire.reader cimport BYTES, bytes_field, holds, message_field, next_field, read


cdef bint equal_as_messages(Span first, Span second) except -1 with gil:
    from graphcore.model.function_equality import functions_equal  # It imports protobuf, which is slow.

    return functions_equal(bytes_of(first), bytes_of(second))


cdef class Library:
    def __cinit__(self, Arena arena not None):
        self.arena = arena
        self.names = NameMap()
        self.differentiated = NameMap()
        self.registered_gradients = NameMap()

    cdef int merge(self, Span library) except -1 nogil:
        r = read(library)
        while next_field(&r):
            if holds(&r, LIBRARY_FUNCTION, BYTES):
                self.add_function(r.bytes)
            elif holds(&r, LIBRARY_GRADIENT, BYTES):
                add_gradient(self, r.bytes)
            elif holds(&r, LIBRARY_REGISTERED_GRADIENT, BYTES):
                self.registered_gradients.intern(r.bytes)
        return 0

    cdef int add_function(self, Span definition) except -1 nogil:
        cdef Span signature, unused
        message_field(definition, FUNCTION_SIGNATURE, self.arena, &signature)
        name = bytes_field(signature, OP_NAME)
        existing = self.names.find(name)
        if existing != ABSENT:
            old = self.functions[existing].definition
            if not same(old, definition) and not equal_as_messages(old, definition):
                fail_on(name, "two different functions are named {name}")
        elif 0 <= find_registered(name, &unused) < builtin_count():
            fail_on(name, "function {name} has the name of an op")
        else:
            self.functions.push(Function(definition, signature, False))
            self.names.intern(name)
        return 0

    cdef Library copy(self, Arena arena):
        cdef Library copy = Library(arena)
        copy.names, copy.differentiated = self.names.copy(), self.differentiated.copy()
        copy.registered_gradients = self.registered_gradients.copy()
        copy.functions.copy_from(self.functions)
        copy.gradients.copy_from(self.gradients)
        return copy

    cdef mark(self):
        return self.functions.count, self.gradients.count, self.registered_gradients.keys.count

    cdef rewind(self, mark):
        self.functions.count, self.gradients.count, registered = mark
        self.names.truncate(self.functions.count)
        self.differentiated.truncate(self.gradients.count)
        self.registered_gradients.truncate(registered)


cdef int add_gradient(Library library, Span gradient) except -1 nogil:
    name = bytes_field(gradient, GRADIENT_OF)
    existing = library.differentiated.find(name)
    if existing == ABSENT:
        library.gradients.push(gradient)
        library.differentiated.intern(name)
    elif not same(
        bytes_field(library.gradients[existing], GRADIENT_FUNCTION), bytes_field(gradient, GRADIENT_FUNCTION)
    ):
        fail_on(name, "function {name} is given two different gradients")
    return 0
