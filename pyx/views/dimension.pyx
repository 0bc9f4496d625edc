"""One size of a shape, as the object that TensorFlow 1 used for it."""

cimport cython
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport PyObject_RichCompare

from _operator import add, floordiv, mod, mul, sub


cdef object size_from(value):
    if value is None:
        return None
    if type(value) is not int:
        if is_dimension(value):
            return value.value
        if not PyIndex_Check(value):
            raise TypeError(f"A size is an integer or None, not the {type(value).__name__} {value!r}.")
        value = PyNumber_Index(value) + 0  # adding makes a plain int of a bool
    if value < 0:
        raise ValueError(f"A size cannot be negative, as {value} is; an unknown size is None.")
    return value


cdef bint is_dimension(value) except -1:
    # By name, so that TensorFlow's own class counts too.
    return type(value) is Dimension or type(value).__name__ == "Dimension"


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Dimension:
    """A size that may be unknown. Arithmetic on an unknown is unknown, and comparing one gives None."""

    def __cinit__(self, value):
        self.value = size_from(value)

    def is_compatible_with(self, other):
        """Whether the two sizes can be equal."""
        size = size_from(other)
        return self.value is None or size is None or self.value == size

    def assert_is_compatible_with(self, other):
        """Raises ValueError if the two sizes cannot be equal."""
        if not self.is_compatible_with(other):
            raise ValueError(f"The sizes {self} and {other} are not compatible.")

    def merge_with(self, other):
        """Whichever of the two is known; ValueError if they disagree."""
        self.assert_is_compatible_with(other)
        return Dimension(other if self.value is None else self.value)

    def __richcmp__(self, other, int comparison):
        try:
            size = size_from(other)
        except (TypeError, ValueError):
            return NotImplemented
        if self.value is None or size is None:
            return None
        return PyObject_RichCompare(self.value, size, comparison)

    def __add__(self, other):
        return combine(add, self, other)

    def __radd__(self, other):
        return combine(add, other, self)

    def __sub__(self, other):
        return combine(sub, self, other)

    def __rsub__(self, other):
        return combine(sub, other, self)

    def __mul__(self, other):
        return combine(mul, self, other)

    def __rmul__(self, other):
        return combine(mul, other, self)

    def __floordiv__(self, other):
        return combine(floordiv, self, other)

    def __rfloordiv__(self, other):
        return combine(floordiv, other, self)

    def __mod__(self, other):
        return combine(mod, self, other)

    def __rmod__(self, other):
        return combine(mod, other, self)

    def __bool__(self):
        return bool(self.value)

    def __index__(self):
        if self.value is None:
            raise TypeError("An unknown Dimension has no integer value.")
        return self.value

    def __str__(self):
        return "?" if self.value is None else str(self.value)

    def __repr__(self):
        return f"Dimension({self.value})"

    def __reduce__(self):
        return Dimension, (self.value,)


cdef combine(operation, left, right):
    try:
        left, right = size_from(left), size_from(right)
    except (TypeError, ValueError):
        return NotImplemented
    return Dimension.__new__(Dimension, None if left is None or right is None else operation(left, right))
