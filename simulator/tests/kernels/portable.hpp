#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define LOCKSTEP_PORTABLE inline __device__ __noinline__
#else
#define LOCKSTEP_PORTABLE inline
#endif

// The kernels call these, and the tests call them on the host for the right answers.
namespace lockstep::sim {

LOCKSTEP_PORTABLE int winding_path(unsigned start) {
  unsigned total = 0;
  for (unsigned n = start; n > 1; n = n % 2 == 0 ? n / 2 : 3 * n + 1) {
    if (n % 7 == 0) continue;
    if (n > 5000) return -static_cast<int>(total % 1000);
    switch (n % 6) {
      case 0: total += n; break;
      case 1: total ^= 0x55; break;
      case 2: total *= 3; [[fallthrough]];
      case 3: total += 2; break;
      case 4:
        for (unsigned i = 0; i < n % 5; ++i) total += total >> 3;
        break;
      default: total /= 2;
    }
  }
  return static_cast<int>(total % 100000);
}

struct Record {
  signed char small;
  double large;
  short list[3];
};

LOCKSTEP_PORTABLE Record changed(Record record, signed char by) {
  record.list[(by + 9) % 3] = static_cast<short>(by * 2);
  record.large *= record.small;
  return record;
}

LOCKSTEP_PORTABLE int by_calls(Record record, int n) {
  if (n % 2 == 0) record = changed(record, static_cast<signed char>(n - 8));
  return winding_path(static_cast<unsigned>(n)) + static_cast<int>(record.large) +
         record.list[n % 3];
}

LOCKSTEP_PORTABLE int sorted_digits(unsigned seed) {
  unsigned char counts[10] = {};
  for (unsigned n = seed * 2654435761U % 1000000; n != 0; n /= 10) ++counts[n % 10];
  int sorted = 0;
  for (int digit = 9; digit >= 0; --digit) {
    for (int i = 0; i < counts[digit]; ++i) sorted = sorted * 10 + digit;
  }
  return sorted;
}

struct Totals {
  int sum, least;
  unsigned wrapped_up, wrapped_down;
  unsigned long long bits;
  double halves;
  float quarters;
  std::uint32_t pair;
};

}  // namespace lockstep::sim
