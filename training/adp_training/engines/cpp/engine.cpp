// Steps a table: one environment a SIMD lane.
#include "step.hpp"

// The table's rows are `stride` long and padded to whole vectors.
extern "C" void adp_step(adp::Scalar* table, long stride, int count, int steps, double dt) {
  for (int first = 0; first < count; first += adp::kLanes)
    adp::control_step({table + first, stride}, steps, adp::Scalar(dt));
}

extern "C" int adp_lanes() { return adp::kLanes; }
