// Growable arrays of plain rows. C++ only because Cython has no generic types.
#pragma once
#include <Python.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <utility>

#include "allocator.h"

namespace graphcore {

// Raises MemoryError whether or not the caller holds the GIL.
inline int out_of_memory() {
  PyGILState_STATE state = PyGILState_Ensure();
  PyErr_NoMemory();
  PyGILState_Release(state);
  return -1;
}

template <class T>
struct Rows;

template <class T>
struct RowCursor {
  Rows<T>* rows;
  int32_t index;
  T operator*() const { return (*rows)[index]; }
  void operator++() { ++index; }
  bool operator!=(const RowCursor& end) const { return index < end.index && index < rows->count; }
};

template <class T>
struct RowRun {
  RowCursor<T> first, past;
  RowCursor<T> begin() const { return first; }
  RowCursor<T> end() const { return past; }
};

template <class T>
struct Rows {
  T* items = nullptr;
  int32_t count = 0;
  int32_t capacity = 0;

  Rows() = default;
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows() { free_block(items); }

  T& operator[](int64_t index) {
    if (SANITIZED && (index < 0 || index > count)) abort();  // a row just dropped may still be read
    return items[index];
  }

  // A loop goes by index, so the rows may move meanwhile. One over all rows also reaches those that it adds.
  RowCursor<T> begin() { return {this, 0}; }
  RowCursor<T> end() { return {this, INT32_MAX}; }
  RowRun<T> run(int32_t first, int32_t length) { return {{this, first}, {this, first + length}}; }

  T pop() { return (*this)[--count]; }

  int reserve(int64_t more) { return more <= capacity - count ? 0 : grow(more); }

  // The row is passed by value, since it may lie in the block that is about to move.
  Py_ALWAYS_INLINE int32_t push(T row) {
    if (count == capacity && grow(1) < 0) return -1;
    items[count] = row;
    return count++;
  }

  T* extend(int64_t more) {
    if ((more > capacity - count || !items) && grow(more) < 0) return nullptr;
    count += static_cast<int32_t>(more);
    return items + count - more;
  }

  int pad(int64_t wanted, T row) {
    if (wanted <= count) return 0;
    if (reserve(wanted - count) < 0) return -1;
    for (T *at = items + count, *end = items + wanted; at < end; ++at) *at = row;
    count = static_cast<int32_t>(wanted);
    return 0;
  }

  // A table that is mostly left as it is then costs neither time nor memory.
  int pad_with_zeros(int32_t wanted) {
    if (items || wanted == 0) return pad(wanted, T{});
    items = static_cast<T*>(new_zeroed_block(wanted * sizeof(T)));
    if (!items) return out_of_memory();
    count = capacity = wanted;
    return 0;
  }

  int copy_from(const Rows& other) {
    count = 0;
    if (other.count == 0) return 0;
    // The copy is mostly made to be edited, and its first new row should not move it.
    if (reserve(int64_t{other.count} + (SANITIZED ? 0 : other.count / 8)) < 0) return -1;
    memcpy(items, other.items, sizeof(T) * static_cast<size_t>(count = other.count));
    return 0;
  }

  int trim() { return (capacity - count) * sizeof(T) > 16384 ? set_capacity(count) : 0; }

  void swap(Rows& other) {
    std::swap(items, other.items);
    std::swap(count, other.count);
    std::swap(capacity, other.capacity);
  }

  void release() {
    free_block(items);
    items = nullptr;
    count = capacity = 0;
  }

 private:
  Py_NO_INLINE int grow(int64_t more) {
    if (more > INT32_MAX - count) return out_of_memory();
    int64_t wanted = Py_MIN(Py_MAX(count + more, 2 * int64_t{capacity} + 8), int64_t{INT32_MAX});
    if (SANITIZED && count < 256) wanted = Py_MAX(count + more, 1);
    return set_capacity(wanted);
  }

  int set_capacity(int64_t wanted) {
    void* moved = resize_block(items, static_cast<size_t>(wanted) * sizeof(T));
    if (!moved) return out_of_memory();
    items = static_cast<T*>(moved);
    capacity = static_cast<int32_t>(wanted);
    return 0;
  }
};

}  // namespace graphcore
