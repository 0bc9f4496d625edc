"""Look-up tables."""

from graphcore._core.dims.shapes cimport Shape
from graphcore._core.infer.context cimport Context
from graphcore._core.infer.patterns cimport apply
from graphcore._core.infer.rulebook cimport define, register
from graphcore._core.rules.common cimport require_dtype
from graphcore._core.rules.containers cimport give_handle


cdef enum:  # the items of a table's handle data
    KEYS
    VALUES


cdef int new_table(Context c, Shape key, Shape entry) except -1 nogil:
    if c.symbolic or not c.signature.op.outputs[0].is_ref:
        handle = c.new_handle(2)
        c.set_handle_item(handle, KEYS, c.attr_dtype("key_dtype"), c.with_rank_at_most(key, 1))
        c.set_handle_item(handle, VALUES, c.attr_dtype("value_dtype"), entry)
        c.set_handle(0, handle)
    return give_handle(c)


cdef int fixed_table(Context c) except -1 nogil:
    return new_table(c, Shape.SCALAR, Shape.SCALAR) if c.symbolic else give_handle(c)


cdef int table_of_scalars(Context c) except -1 nogil:
    return new_table(c, Shape.SCALAR, Shape.SCALAR)


cdef int table_of_tensors(Context c) except -1 nogil:
    return new_table(c, c.input(0) if c.num_inputs else Shape.SCALAR, c.attr_shape("value_shape"))


cdef bint describes_table(Context c, const char* key_attr, const char* value_attr) except -1 nogil:
    handle = c.input_handle(0)
    if c.handle_length(handle) != 2:
        return False
    require_dtype("the table's keys", c.handle_dtype(handle, KEYS), c.attr_dtype(key_attr))
    require_dtype("the table's values", c.handle_dtype(handle, VALUES), c.attr_dtype(value_attr))
    return True


cdef int find(Context c) except -1 nogil:
    apply(c, "[2] ? <2" if c.op_is("LookupTableFind") else "[]")
    if not describes_table(c, "Tin", "Tout"):
        return 0
    key, keys = c.handle_shape(c.input_handle(0), KEYS), c.input(1)
    if not c.has_rank(key) or not c.has_rank(keys):
        return 0
    leading = c.rank(c.with_rank_at_least(keys, c.rank(key))) - c.rank(key)
    entry = c.handle_shape(c.input_handle(0), VALUES)
    return c.set_output(0, c.concatenate(c.subshape(keys, 0, leading), entry))


cdef int export(Context c) except -1 nogil:
    c.ranked_input(0, 0)
    describes_table(c, "Tkeys", "Tvalues")
    return 0


register(fixed_table, "HashTable HashTableV2 AnonymousHashTable")
register(table_of_scalars, "MutableHashTable MutableHashTableV2 AnonymousMutableHashTable")
register(table_of_tensors, """
    MutableHashTableOfTensors MutableHashTableOfTensorsV2 AnonymousMutableHashTableOfTensors
    MutableDenseHashTable MutableDenseHashTableV2 AnonymousMutableDenseHashTable
""")
register(find, "LookupTableFind LookupTableFindV2")
define("[2] -> [?] ?", "LookupTableExport")
register(export, "LookupTableExportV2")
define("[2] -> []", "LookupTableSize")
define("[] -> []", "LookupTableSizeV2")
define("[2]", "LookupTableImport LookupTableInsert")
define("[]", "LookupTableInsertV2")
define("[] [n] [n,...]", "LookupTableImportV2")
define("[] [?,...]", "LookupTableRemoveV2")
define("[2] [n] [n]", "InitializeTable")
define("[] [n] [n]", "InitializeTableV2")
define("[2] []", "InitializeTableFromTextFile")
define("[] []", "InitializeTableFromTextFileV2 InitializeTableFromDataset")
