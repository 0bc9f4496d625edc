// Counts the basic blocks that have ever run. The compiler calls the hook at the start of each.
// The record is shared with forked children, so it outlives one that crashes.
#include <stdint.h>
#include <sys/mman.h>

enum { SLOTS = 1 << 26 };
static struct {
  uint64_t count;
  uint8_t seen[SLOTS / 8];
}* record;

__attribute__((constructor)) static void start_record(void) {
  record = mmap(0, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

void __sanitizer_cov_trace_pc(void) {
  uintptr_t slot = (uintptr_t)__builtin_return_address(0) / 4 % SLOTS;
  if (!(record->seen[slot / 8] >> slot % 8 & 1)) {
    record->seen[slot / 8] |= 1 << slot % 8;
    ++record->count;
  }
}

uint64_t blocks_seen(void) { return record->count; }
