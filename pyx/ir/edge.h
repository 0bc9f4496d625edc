// An input of a node, in eight bytes. C++ only because Cython has no bit fields.
#pragma once
#include <stdint.h>

namespace graphcore {

struct Edge {
  int32_t node;
  int32_t port : 31;
  uint32_t is_spelled : 1;
};

}  // namespace graphcore
