"""Looks for many substrings in many names at once, as Aho and Corasick describe."""

from libc.stdint cimport int32_t, uint8_t

from graphcore._core.base.names cimport ABSENT
from graphcore._core.base.rows cimport Rows


cdef struct Prefix:  # A prefix is its parent and one more byte. The first row is the empty one.
    int32_t first_child
    int32_t next_sibling
    int32_t fallback  # This is the longest of the other prefixes that it ends with.
    int32_t shorter_part  # This is the longest of those that is a whole part, or the empty prefix.
    uint8_t last_byte
    bint is_part


def names_containing(parts, list names not None):
    """Maps each part to a list of the names that contain it."""
    cdef Rows[Prefix] trie
    cdef int32_t prefix
    cdef uint8_t byte
    trie.push(Prefix(ABSENT, ABSENT, 0, 0, 0, False))
    ends = {part: insert(&trie, encoded(part)) for part in parts}
    found = {end: [] if end else names for end in ends.values()}
    link_fallbacks(&trie)
    for name in names:
        prefix = 0
        for byte in encoded(name):
            prefix = advance(&trie, prefix, byte)
            ended = longest_part(&trie, prefix)
            while ended:
                holders = <list>found[ended]
                if holders and holders[-1] is name:
                    break
                holders.append(name)
                ended = trie[ended].shorter_part
    return {part: found[end] for part, end in ends.items()}


cdef bytes encoded(str text):
    return text.encode("utf-8", "surrogatepass")


cdef int32_t insert(Rows[Prefix]* trie, bytes part) except -1:
    cdef int32_t prefix = 0
    cdef uint8_t byte
    for byte in part:
        longer = child(trie, prefix, byte)
        if longer == ABSENT:
            longer = trie.push(Prefix(ABSENT, trie.items[prefix].first_child, 0, 0, byte, False))
            trie.items[prefix].first_child = longer
        prefix = longer
    trie.items[prefix].is_part = True
    return prefix


cdef int link_fallbacks(Rows[Prefix]* trie) except -1:
    """Goes breadth first, since a prefix falls back to a shorter one."""
    cdef Rows[int32_t] queue
    queue.push(0)
    for parent in queue:
        prefix = trie.items[parent].first_child
        while prefix != ABSENT:
            row = &trie.items[prefix]
            row.fallback = advance(trie, trie.items[parent].fallback, row.last_byte) if parent else 0
            row.shorter_part = longest_part(trie, row.fallback)
            queue.push(prefix)
            prefix = row.next_sibling
    return 0


cdef inline int32_t longest_part(Rows[Prefix]* trie, int32_t prefix) noexcept:
    return prefix if trie.items[prefix].is_part else trie.items[prefix].shorter_part


cdef inline int32_t advance(Rows[Prefix]* trie, int32_t prefix, uint8_t byte) noexcept:
    """Gives the longest prefix that a text ends with after one more byte."""
    longer = child(trie, prefix, byte)
    while longer == ABSENT and prefix:
        prefix = trie.items[prefix].fallback
        longer = child(trie, prefix, byte)
    return 0 if longer == ABSENT else longer


cdef inline int32_t child(Rows[Prefix]* trie, int32_t prefix, uint8_t byte) noexcept:
    found = trie.items[prefix].first_child
    while found != ABSENT and trie.items[found].last_byte != byte:
        found = trie.items[found].next_sibling
    return found
