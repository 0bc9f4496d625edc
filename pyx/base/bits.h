// Arithmetic on whole words: overflow checks, which each compiler spells differently, hashing and comparing.
#pragma once
#include <stdint.h>
#include <string.h>
#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace graphcore {

inline uint64_t fold_product(uint64_t a, uint64_t b) {
#ifdef _MSC_VER
  return (a * b) ^ __umulh(a, b);
#else
  __uint128_t product = static_cast<__uint128_t>(a) * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
#endif
}

inline bool multiply_overflows(int64_t a, int64_t b, int64_t* product) {
#ifdef _MSC_VER
  *product = static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  return __mulh(a, b) != *product >> 63;
#else
  return __builtin_mul_overflow(a, b, product);
#endif
}

inline bool add_overflows(int64_t a, int64_t b, int64_t* sum) {
  *sum = static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  return ((a ^ *sum) & (b ^ *sum)) < 0;
}

inline void prefetch(const void* address) {
#ifndef _MSC_VER
  __builtin_prefetch(address);
#endif
}

template <class T>
inline uint64_t load(const uint8_t* bytes) {
  T word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

// Compares the words at two offsets, and gives 0 if they are equal.
inline uint64_t differ(const uint8_t* a, const uint8_t* b, int64_t first, int64_t second) {
  return (load<uint64_t>(a + first) ^ load<uint64_t>(b + first)) |
         (load<uint64_t>(a + second) ^ load<uint64_t>(b + second));
}

// The size is over 16.
inline bool same_long_bytes(const uint8_t* a, const uint8_t* b, int64_t size) {
  for (; size > 32; size -= 32) {
    if (differ(a, b, size - 8, size - 16) | differ(a, b, size - 24, size - 32)) return false;
  }
  int64_t end = size > 16 ? size : 16;
  return !(differ(a, b, 0, 8) | differ(a, b, end - 16, end - 8));
}

// Names are short, and a call to memcmp costs more than comparing them.
inline bool same_bytes(const uint8_t* a, const uint8_t* b, int64_t size) {
  if (size > 16) return same_long_bytes(a, b, size);
  if (size >= 8) return !differ(a, b, 0, size - 8);
  if (size >= 4) {
    return load<uint32_t>(a) == load<uint32_t>(b) &&
           load<uint32_t>(a + size - 4) == load<uint32_t>(b + size - 4);
  }
  return size == 0 || (a[0] == b[0] && a[size >> 1] == b[size >> 1] && a[size - 1] == b[size - 1]);
}

inline bool is_ascii(const uint8_t* bytes, int64_t size) {
  uint64_t all = size >= 8 ? load<uint64_t>(bytes + size - 8) : 0;
  for (int64_t at = 0; at + 8 < size; at += 8) all |= load<uint64_t>(bytes + at);
  for (int64_t at = 0; size < 8 && at < size; ++at) all |= bytes[at];
  return !(all & 0x8080808080808080);
}

inline uint32_t hash_word(uint64_t word, const uint64_t* secrets) {
  return static_cast<uint32_t>(fold_product(fold_product(word ^ secrets[0], secrets[1]), 0x9e3779b97f4a7c15));
}

inline uint64_t fold_pair(const uint8_t* words, uint64_t first_mask, uint64_t second_mask) {
  return fold_product(load<uint64_t>(words) ^ first_mask, load<uint64_t>(words + 8) ^ second_mask);
}

// The size is over 16. The two products of each step do not wait for one another.
inline uint64_t fold_long_bytes(const uint8_t* bytes, int64_t size, const uint64_t* secrets) {
  uint64_t state = secrets[0];
  for (int64_t at = 0; at < size - 32; at += 32) {
    state = fold_pair(bytes + at, secrets[1], state) ^ fold_pair(bytes + at + 16, secrets[2], state);
  }
  const uint8_t* last_but_one = bytes + (size > 32 ? size - 32 : 0);
  return fold_pair(last_but_one, secrets[1], state) ^ fold_pair(bytes + size - 16, secrets[2], state);
}

// The size is at most 16.
inline uint64_t fold_short_bytes(const uint8_t* bytes, int64_t size, const uint64_t* secrets) {
  uint64_t first = 0, last = 0;
  if (size >= 8) {
    first = load<uint64_t>(bytes), last = load<uint64_t>(bytes + size - 8);
  } else if (size >= 4) {
    first = load<uint32_t>(bytes), last = load<uint32_t>(bytes + size - 4);
  } else if (size > 0) {
    first = bytes[0] | bytes[size >> 1] << 8 | bytes[size - 1] << 16;
  }
  return fold_product(first ^ secrets[1], last ^ secrets[0]);
}

// Both factors of every product are masked by a secret, so no input can force one to zero.
inline uint32_t hash_bytes(const uint8_t* bytes, int64_t size, const uint64_t* secrets) {
  uint64_t state = size > 16 ? fold_long_bytes(bytes, size, secrets) : fold_short_bytes(bytes, size, secrets);
  return static_cast<uint32_t>(fold_product(state ^ size, 0x9e3779b97f4a7c15));
}

// Looks only at the size and the last 16 bytes, so it suits a cache but not a map.
inline uint32_t hash_ending(const uint8_t* bytes, int64_t size) {
  uint64_t mixed = size > 0 ? bytes[size - 1] << 8 : 0;
  if (size >= 8) {
    mixed = load<uint64_t>(bytes + size - 8) + 31 * load<uint64_t>(bytes + (size > 16 ? size - 16 : 0));
  }
  return static_cast<uint32_t>(fold_product(mixed + size, 0x9e3779b97f4a7c15));
}

}  // namespace graphcore
