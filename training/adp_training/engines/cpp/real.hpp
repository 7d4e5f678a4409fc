// The number type that every algorithm is written over: ADP_LANES values of ADP_SCALAR, one for
// each environment. Code never branches on a value; it computes both sides and selects with `?:`.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstring>

#define ADP_FN inline __attribute__((always_inline))
#define ADP_UNROLL _Pragma("GCC unroll 21")

namespace adp {

using Scalar = ADP_SCALAR;

#ifndef ADP_LANES
#if defined(__AVX512F__)
#define ADP_LANES 16
#elif defined(__AVX__)
#define ADP_LANES 8
#else
#define ADP_LANES 4
#endif
#endif
constexpr int kLanes = ADP_LANES;

typedef Scalar Real __attribute__((vector_size(sizeof(Scalar) * kLanes), aligned(sizeof(Scalar))));
ADP_FN Real root(Real x) {
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = std::sqrt(x[lane]);
  return x;
}
ADP_FN bool any_positive(Real x) {
  const auto positive = x > 0;
  uint64_t words[(sizeof positive + 7) / 8] = {}, found = 0;
  std::memcpy(words, &positive, sizeof positive);
  ADP_UNROLL
  for (const uint64_t word : words) found |= word;
  return found;
}

ADP_FN Real all(Scalar x) { return x - Real{}; }
ADP_FN Real lesser(Real a, Real b) { return a < b ? a : b; }
ADP_FN Real greater(Real a, Real b) { return a > b ? a : b; }
ADP_FN Real magnitude(Real x) { return greater(x, -x); }
ADP_FN Real clamp(Real x, Real low, Real high) { return lesser(greater(x, low), high); }

// Taylor series of the half angle, doubled. A joint stays within half a turn either way, and there
// the error is below 1e-6 in float and 1e-9 in double.
ADP_FN void sine_cosine(Real angle, Real& sine, Real& cosine) {
  constexpr Scalar kInverseFactorial[] = {
      1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880,
      1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800, 1. / 87178291200, 1. / 1307674368000};
  constexpr int kDegree = sizeof(Scalar) == 4 ? 10 : 14;
  const Real half = angle * Scalar(0.5), square = half * half;
  Real s = all(kInverseFactorial[kDegree + 1]), c = all(kInverseFactorial[kDegree]);
  ADP_UNROLL
  for (int n = kDegree - 2; n >= 0; n -= 2) {
    s = kInverseFactorial[n + 1] - s * square;
    c = kInverseFactorial[n] - c * square;
  }
  s *= half;
  sine = 2 * s * c;
  cosine = 1 - 2 * s * s;
}

}  // namespace adp
