# Calls the function while numpy takes new arrays from our allocator, which cuts large ones from huge pages.
cdef object call_with_huge_pages(function, tuple arguments)
