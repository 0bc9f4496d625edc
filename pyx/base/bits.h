// Wide multiplication, which each compiler spells differently, and what rests on it.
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

template <class T>
inline uint64_t load(const uint8_t* bytes) {
  T word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

// Both factors of every product are masked by a secret, so no input can force one to zero.
inline uint32_t hash_bytes(const uint8_t* bytes, int64_t size, const uint64_t* secrets) {
  uint64_t state = secrets[0], first = 0, last = 0;
  if (size > 16) {
    for (int64_t at = 0; at < size - 16; at += 16) {
      state = fold_product(load<uint64_t>(bytes + at) ^ secrets[1], load<uint64_t>(bytes + at + 8) ^ state);
    }
    first = load<uint64_t>(bytes + size - 16), last = load<uint64_t>(bytes + size - 8);
  } else if (size >= 8) {
    first = load<uint64_t>(bytes), last = load<uint64_t>(bytes + size - 8);
  } else if (size >= 4) {
    first = load<uint32_t>(bytes), last = load<uint32_t>(bytes + size - 4);
  } else if (size > 0) {
    first = bytes[0] | bytes[size >> 1] << 8 | bytes[size - 1] << 16;
  }
  state = fold_product(first ^ secrets[1], last ^ state);
  return static_cast<uint32_t>(fold_product(state ^ size, 0x9e3779b97f4a7c15));
}

}  // namespace graphcore
