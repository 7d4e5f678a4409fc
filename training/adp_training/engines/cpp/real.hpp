// The number type that every algorithm is written over: ADP_LANES values of ADP_SCALAR, one for
// each environment. Code never branches on a value; it computes both sides and selects with `?:`.
#pragma once
#include <cmath>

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
ADP_FN Real nearest_integer(Real x) {
  constexpr Scalar kNoFraction = sizeof(Scalar) == 4 ? 0x1.8p23 : 0x1.8p52;
  return (x + kNoFraction) - kNoFraction;
}
ADP_FN bool any_positive(Real x) {
  const auto positive = x > 0;
  int found = 0;
  for (int lane = 0; lane < kLanes; ++lane) found |= positive[lane];
  return found;
}

ADP_FN Real all(Scalar x) { return x - Real{}; }
ADP_FN Real lesser(Real a, Real b) { return a < b ? a : b; }
ADP_FN Real greater(Real a, Real b) { return a > b ? a : b; }
ADP_FN Real magnitude(Real x) { return greater(x, -x); }
ADP_FN Real clamp(Real x, Real low, Real high) { return lesser(greater(x, low), high); }

// Taylor series of the half angle, doubled. The error is below 2e-7 in float and 1e-9 in double.
ADP_FN void sine_cosine(Real angle, Real& sine, Real& cosine) {
  constexpr Scalar kPi = 3.14159265358979323846;
  const Real half = angle * Scalar(0.5) - kPi * nearest_integer(angle * (Scalar(0.5) / kPi));
  const Real square = half * half;
  Real s = all(1), c = all(1);
  ADP_UNROLL
  for (int n = 14; n > 0; n -= 2) {
    s = 1 - s * (square * (Scalar(1) / (n * (n + 1))));
    c = 1 - c * (square * (Scalar(1) / (n * (n - 1))));
  }
  s *= half;
  sine = 2 * s * c;
  cosine = c * c - s * s;
}

}  // namespace adp
