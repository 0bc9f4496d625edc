// The memory of tables, arenas and files.
//
// Faulting in 4 KiB pages one by one costs several times as much as filling them. So where Linux offers huge
// pages, blocks of middling size are cut one after another from a region that asks for those. A freed block
// leaves a hole for later blocks, and the holes are unmapped once they add up. Other blocks come from malloc.
#pragma once
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace graphcore {

// Spare room hides overruns and stale pointers from AddressSanitizer, so its builds leave little.
#ifdef GRAPHCORE_SANITIZE
constexpr bool SANITIZED = true;
#else
constexpr bool SANITIZED = false;
#endif

#if defined(MADV_HUGEPAGE) && !defined(GRAPHCORE_SANITIZE)

constexpr size_t PAGE = 4096, HUGE_PAGE = 2 << 20, REGION = 64 << 20;
constexpr size_t SMALLEST_CUT = 12 << 10, LARGEST_CUT = 48 << 20;
constexpr size_t FIRST_DEMAND = 1 << 20;  // A process that needs less than this gains nothing.
constexpr int MOST_CUTS = 8192;           // Each may be a mapping, and a process has about 65,000.
constexpr size_t MOST_IDLE = 4 << 20;     // The holes may have this many bytes.
constexpr int MOST_HOLES = 32;

struct alignas(16) BlockHeader {
  size_t size;    // The caller asked for this many bytes.
  size_t mapped;  // The block's pages have this many bytes, or it is 0 for a block from malloc.
};

struct Hole {
  char* start;
  size_t size;
};

struct Region {
  char* next;
  char* end;
  size_t demand;
  int cuts;
  bool is_busy;
  bool keeps_holes;  // It does not from a trim until the next cut.
  int num_holes;
  size_t idle;
  Hole holes[MOST_HOLES];
};

// GCC has the loader make one of these for all modules. Elsewhere each has its own, which works too.
inline Region region;

inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// Give it the whole of malloc's block if that may grow, since realloc cannot move a mapping that is split.
inline void prefer_huge_pages(void* block, size_t size) {
  if (size < 3 * HUGE_PAGE) return;
  uintptr_t offset = reinterpret_cast<uintptr_t>(block) % PAGE;
  madvise(static_cast<char*>(block) - offset, size + offset, MADV_HUGEPAGE);
}

inline bool has_huge_pages() {
  static int known = -1;
  if (int answer = __atomic_load_n(&known, __ATOMIC_RELAXED); answer >= 0) return answer;
  char setting[64] = "";
  int file = open("/sys/kernel/mm/transparent_hugepage/enabled", O_RDONLY | O_CLOEXEC);
  bool is_on = file >= 0 && read(file, setting, sizeof setting - 1) > 0 && !strstr(setting, "[never]");
  if (file >= 0) close(file);
  is_on &= sysconf(_SC_PAGESIZE) == PAGE;
  __atomic_store_n(&known, is_on, __ATOMIC_RELAXED);
  return is_on;
}

// Nobody waits for the region, so a fork that catches it busy cannot hang the child.
inline bool enter_region() { return !__atomic_test_and_set(&region.is_busy, __ATOMIC_ACQUIRE); }
inline void leave_region() { __atomic_clear(&region.is_busy, __ATOMIC_RELEASE); }

inline bool open_region() {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  char* start = static_cast<char*>(mmap(nullptr, REGION, PROT_READ | PROT_WRITE, flags, -1, 0));
  if (start == MAP_FAILED) return false;
  if (region.next != region.end) munmap(region.next, region.end - region.next);
  region.next = reinterpret_cast<char*>(round_up(reinterpret_cast<uintptr_t>(start), HUGE_PAGE));
  region.end = start + REGION;
  if (region.next != start) munmap(start, region.next - start);
  madvise(region.next, region.end - region.next, MADV_HUGEPAGE);
  return true;
}

// Gives the start of the smallest hole that has room, or null.
inline char* fill_hole(size_t size) {
  Hole* best = nullptr;
  for (Hole* hole = region.holes; hole < region.holes + region.num_holes; hole++) {
    if (hole->size >= size && (!best || hole->size < best->size)) best = hole;
  }
  if (!best) return nullptr;
  char* start = best->start;
  *best = best->size > size ? Hole{start + size, best->size - size} : region.holes[--region.num_holes];
  region.idle -= size;
  return start;
}

inline void unmap_holes() {
  for (int i = 0; i < region.num_holes; i++) munmap(region.holes[i].start, region.holes[i].size);
  region.idle = region.num_holes = 0;
}

// The new hole joins those that touch it.
inline void add_hole(Hole added) {
  if (region.num_holes == MOST_HOLES || region.idle + added.size > MOST_IDLE) unmap_holes();
  region.idle += added.size;
  for (int i = region.num_holes - 1; i >= 0; i--) {
    Hole other = region.holes[i];
    if (other.start + other.size != added.start && added.start + added.size != other.start) continue;
    added = {other.start < added.start ? other.start : added.start, other.size + added.size};
    region.holes[i] = region.holes[--region.num_holes];
  }
  region.holes[region.num_holes++] = added;
}

inline void give_back(void* start, size_t size) {
  bool is_kept = false;
  if (size <= MOST_IDLE && enter_region()) {
    if ((is_kept = region.keeps_holes)) add_hole({static_cast<char*>(start), size});
    leave_region();
  }
  if (!is_kept) munmap(start, size);
}

// Gives the pages for a new block, or null.
inline char* take_pages(size_t size) {
  region.demand += size;
  int cuts = __atomic_load_n(&region.cuts, __ATOMIC_RELAXED);
  if (region.demand <= FIRST_DEMAND || cuts >= MOST_CUTS) return nullptr;
  char* start = fill_hole(size);
  if (!start) {
    if (size > size_t(region.end - region.next) && !(has_huge_pages() && open_region())) return nullptr;
    start = region.next;
    region.next += size;
  }
  __atomic_add_fetch(&region.cuts, 1, __ATOMIC_RELAXED);
  region.keeps_holes = true;
  return start;
}

// Gives pages from the region, or null. If nothing has been cut after `old`, it grows where it lies.
inline BlockHeader* cut(BlockHeader* old, size_t mapped) {
  if (!enter_region()) return nullptr;
  char* start = reinterpret_cast<char*>(old);
  if (old && old->mapped && start + old->mapped == region.next && mapped <= size_t(region.end - start)) {
    region.next = start + mapped;
  } else {
    start = take_pages(mapped);
  }
  leave_region();
  return reinterpret_cast<BlockHeader*>(start);
}

// Unmaps the holes, and what no block uses of the huge page that the last block ends in.
inline void trim_region() {
  if (!enter_region()) return;
  size_t spare = -reinterpret_cast<uintptr_t>(region.next) % HUGE_PAGE;
  if (spare > size_t(region.end - region.next)) spare = region.end - region.next;
  if (spare) munmap(region.next, spare);
  region.next += spare;
  unmap_holes();
  region.keeps_holes = false;
  leave_region();
}

__attribute__((noinline)) inline void free_block(void* block) {
  if (!block) return;
  BlockHeader* header = static_cast<BlockHeader*>(block) - 1;
  if (!header->mapped) return free(header);
  give_back(header, header->mapped);
  __atomic_sub_fetch(&region.cuts, 1, __ATOMIC_RELAXED);
}

// Works as realloc does.
__attribute__((noinline)) inline void* resize_block(void* block, size_t size) {
  if (size > SIZE_MAX / 2) return nullptr;
  BlockHeader* old = block ? static_cast<BlockHeader*>(block) - 1 : nullptr;
  size_t whole = sizeof(BlockHeader) + size, mapped = round_up(whole, PAGE);
  if (old && mapped <= old->mapped) {
    if (mapped < old->mapped) give_back(reinterpret_cast<char*>(old) + mapped, old->mapped - mapped);
    *old = {size, mapped};
    return block;
  }
  bool shrinks = old && size <= old->size;
  BlockHeader* header = SMALLEST_CUT <= size && size <= LARGEST_CUT && !shrinks ? cut(old, mapped) : nullptr;
  if (!header) {
    bool moves_itself = old && !old->mapped;
    header = static_cast<BlockHeader*>(realloc(moves_itself ? old : nullptr, whole));
    if (!header) return nullptr;
    prefer_huge_pages(header, malloc_usable_size(header));
    if (moves_itself) old = nullptr;
    mapped = 0;
  }
  if (old && old != header) {
    memcpy(header + 1, block, old->size);
    free_block(block);
  }
  *header = {size, mapped};
  return header + 1;
}

// Unlike a cut block, a large one of these takes memory only for the pages that are written.
inline void* new_zeroed_block(size_t size) {
  BlockHeader* header = static_cast<BlockHeader*>(calloc(1, sizeof(BlockHeader) + size));
  if (header) header->size = size;
  return header ? header + 1 : nullptr;
}

#else

inline void* new_zeroed_block(size_t size) { return calloc(1, size); }
inline void prefer_huge_pages(void*, size_t) {}
inline void trim_region() {}
inline void free_block(void* block) { free(block); }
inline void* resize_block(void* block, size_t size) { return realloc(block, size ? size : 1); }

#endif

inline void* new_block(size_t size) { return resize_block(nullptr, size); }

}  // namespace graphcore
