// Gets malloc's heap ready for a library that is about to take many small blocks from it.
//
// glibc grows its heap in small steps, so each 4 KiB page faults on its own. That takes more than half of the time
// that protobuf needs to parse a large graph. Free room that asks for huge pages spares nearly all those faults.
#pragma once
#include "allocator.h"

namespace graphcore {

#if defined(__GLIBC__) && defined(MADV_HUGEPAGE) && !defined(GRAPHCORE_SANITIZE)

// Once glibc has freed a block of up to 32 MiB, it takes blocks of that size from the heap, and maps them no more.
constexpr size_t HEAP_PIECE = 30 << 20, MOST_HEAP_PIECES = 16;

// Gives a block, or null, that keeps the room from going back to the system. The caller frees it when done.
inline void* make_heap_room(size_t size) {
  if (!has_huge_pages()) return nullptr;
  void* volatile pieces[MOST_HEAP_PIECES] = {malloc(HEAP_PIECE + PAGE)};  // Compilers drop unused blocks.
  free(pieces[0]);
  size_t count = size / HEAP_PIECE < MOST_HEAP_PIECES ? size / HEAP_PIECE + 1 : MOST_HEAP_PIECES;
  for (size_t i = 0; i < count; i++) {
    if ((pieces[i] = malloc(HEAP_PIECE))) prefer_huge_pages(pieces[i], HEAP_PIECE);
  }
  void* last = malloc(HEAP_PIECE);
  if (last) last = realloc(last, 1);
  for (size_t i = 0; i < count; i++) free(pieces[i]);
  return last;
}

#else

inline void* make_heap_room(size_t) { return nullptr; }

#endif

}  // namespace graphcore
