// Growable arrays of plain rows. C++ only because Cython has no generic types.
#pragma once
#include <Python.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

namespace graphcore {

// Raises MemoryError whether or not the caller holds the GIL.
inline int out_of_memory() {
  PyGILState_STATE state = PyGILState_Ensure();
  PyErr_NoMemory();
  PyGILState_Release(state);
  return -1;
}

// Faulting in 4 KiB pages one by one costs more than filling them.
inline void prefer_huge_pages(void* start, size_t size) {
#ifdef MADV_HUGEPAGE
  uintptr_t offset = reinterpret_cast<uintptr_t>(start) % 4096;
  if (size >= (2 << 20)) madvise(static_cast<char*>(start) - offset, size + offset, MADV_HUGEPAGE);
#endif
}

template <class T>
struct Rows {
  T* items = nullptr;
  int32_t count = 0;
  int32_t capacity = 0;

  Rows() = default;
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows() { free(items); }

  T& operator[](int64_t index) { return items[index]; }

  int reserve(int64_t more) { return more <= capacity - count ? 0 : grow(more); }

  int32_t push(const T& row) {
    T copy = row;  // the row may lie in the block that is about to move
    if (count == capacity && grow(1) < 0) return -1;
    items[count] = copy;
    return count++;
  }

  T* extend(int64_t more) {
    if ((more > capacity - count || !items) && grow(more) < 0) return nullptr;
    count += static_cast<int32_t>(more);
    return items + count - more;
  }

  int pad(int64_t wanted, const T& row) {
    if (reserve(wanted - count) < 0) return -1;
    for (; count < wanted; ++count) items[count] = row;
    return 0;
  }

  void release() {
    free(items);
    items = nullptr;
    count = capacity = 0;
  }

 private:
  Py_NO_INLINE int grow(int64_t more) {
    if (more > INT32_MAX - count) return out_of_memory();
    int64_t wanted = Py_MIN(Py_MAX(count + more, 2 * int64_t{capacity} + 8), int64_t{INT32_MAX});
    void* moved = realloc(items, static_cast<size_t>(wanted) * sizeof(T));
    if (!moved) return out_of_memory();
    items = static_cast<T*>(moved);
    capacity = static_cast<int32_t>(wanted);
    return 0;
  }
};

}  // namespace graphcore
