"""Holds an attr's value against its declaration."""

from libc.stdint cimport int32_t, int64_t

from graphcore._core.base.faults cimport fail_on
from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.span cimport same, text_of
from graphcore._core.ops.dtypes cimport dtype_name
from graphcore._core.wire.attrs cimport INT_KIND, NO_KIND, STRING_KIND, TYPE_KIND, describe_kind
from graphcore._core.wire.fields cimport DT_LAST


cdef int check_attr(const DeclaredAttr* declared, const Attr* attr, AttrTable table) except -1 nogil:
    cdef int64_t measure
    # Early writers left an empty list out altogether.
    cdef bint empty_list = declared.is_list and attr.kind == NO_KIND
    if not empty_list and (attr.kind != declared.kind or attr.is_list != declared.is_list):
        with gil:
            raise ValueError(
                f"attr {text_of(declared.name)!r} must be of type "
                f"{describe_kind(declared.kind, declared.is_list)}, "
                f"but holds {describe_kind(attr.kind, attr.is_list)}"
            )
    if declared.has_minimum and (declared.is_list or declared.kind == INT_KIND):
        measure = attr.numbers.count if declared.is_list else attr.numbers.items[0]
        if measure < declared.minimum:
            if declared.is_list:
                fail_on(declared.name, "attr {name} lists {} items, but needs {}", measure, declared.minimum)
            fail_on(declared.name, "attr {name} is {}, but must be at least {}", measure, declared.minimum)
    if attr.kind != TYPE_KIND and attr.kind != STRING_KIND:
        return 0
    for i in range(attr.numbers.count):
        if attr.kind == TYPE_KIND and not 0 < attr.numbers.items[i] <= DT_LAST:
            with gil:
                raise ValueError(f"attr {text_of(declared.name)!r} cannot hold {describe_item(attr, i)}")
        if declared.allowed != ABSENT and not is_allowed(attr, i, &table.rows[declared.allowed]):
            with gil:
                refuse_choice(declared, attr, i, &table.rows[declared.allowed])
    return 0


cdef bint is_allowed(const Attr* attr, int32_t item, const Attr* allowed) noexcept nogil:
    if allowed.kind != attr.kind:
        return False
    for i in range(allowed.numbers.count):
        if attr.kind == TYPE_KIND:
            if allowed.numbers.items[i] == attr.numbers.items[item]:
                return True
        elif same(allowed.spans[i], attr.spans[item]):
            return True
    return False


cdef str describe_item(const Attr* attr, int32_t item):
    return dtype_name(attr.numbers.items[item]) if attr.kind == TYPE_KIND else repr(text_of(attr.spans[item]))


cdef int refuse_choice(
    const DeclaredAttr* declared, const Attr* attr, int32_t item, const Attr* allowed
) except -1:
    choices = [describe_item(allowed, i) for i in range(allowed.numbers.count * (allowed.kind == attr.kind))]
    raise ValueError(
        f"attr {text_of(declared.name)!r} is {describe_item(attr, item)}, "
        f"but must be one of {', '.join(choices)}"
    )
