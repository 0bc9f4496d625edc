"""The memo of function calls."""

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport span
from graphcore._core.dims.dim cimport Dim, is_unknown
from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.frame cimport Value


cdef enum:
    LONGEST_KEY = 1 << 22  # words


cdef int add_shape(CallMemo memo, Shape shape) except -1 nogil:
    memo.key.push(memo.context.rank(shape))
    for axis in range(memo.context.rank(shape)):
        dim = memo.context.at(shape, axis)
        # Only symbolic rules learn from two unknowns being the same one.
        memo.key.push(<int64_t>(Dim.FIRST_UNKNOWN if is_unknown(dim) and not memo.context.symbolic else dim))
    return 0


cdef bint make_key(CallMemo memo, const Call* call, Span* key) except -1 nogil:
    """False if it would be too long."""
    memo.key.count = 0
    memo.key.push(call.body)
    for i in range(call.num_arguments):
        handle = call.arguments[i].handle
        add_shape(memo, call.arguments[i].shape)
        memo.key.push(memo.context.handle_length(handle))
        for item in range(memo.context.handle_length(handle)):
            memo.key.push(memo.context.handle_dtype(handle, item))
            add_shape(memo, memo.context.handle_shape(handle, item))
        if memo.key.count > LONGEST_KEY:
            return False
    key[0] = span(memo.key.items, memo.key.count * sizeof(int64_t))
    return True


cdef Handle with_fresh_unknowns(Context c, Handle handle) except Handle.ERROR nogil:
    fresh = c.new_handle(c.handle_length(handle))
    for i in range(c.handle_length(handle)):
        shape = c.with_fresh_unknowns(c.handle_shape(handle, i))
        c.set_handle_item(fresh, i, c.handle_dtype(handle, i), shape)
    return fresh


cdef bint has_unknowns(const Value* value) noexcept nogil:
    for i in range(value.count):
        if is_unknown(<Dim>value.items[i]):
            return True
    return False


cdef class CallMemo:
    def __cinit__(self, Context context not None):
        self.context = context
        self.arena = Arena()
        self.keys = NameMap()

    cdef bint recall(self, const Call* call) except -1 nogil:
        cdef Span key
        id = self.keys.find(key) if make_key(self, call, &key) else <int32_t>ABSENT
        if id == ABSENT:
            return False
        for i in range(call.num_results):
            facts = self.results[self.starts[id] + i]
            facts.shape = self.context.with_fresh_unknowns(facts.shape)
            facts.handle = with_fresh_unknowns(self.context, facts.handle)
            if facts.value != NULL and has_unknowns(facts.value):
                facts.value = NULL
            call.results[i] = facts
        return True

    cdef int remember(self, const Call* call) except -1 nogil:
        cdef Span key
        if make_key(self, call, &key) and self.keys.find(key) == ABSENT:
            self.context.take_room(self.key.count)
            self.starts.push(self.results.count)
            for i in range(call.num_results):
                self.results.push(call.results[i])
            self.keys.intern_copy(key, self.arena)
        return 0

    cdef void clear(self) noexcept nogil:
        self.keys.truncate(0)
        self.starts.count = self.results.count = 0
        self.arena.clear()
