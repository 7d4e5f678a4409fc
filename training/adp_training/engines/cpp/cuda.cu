// Steps a table on an NVIDIA GPU: one environment a thread.
#include "step.hpp"

constexpr int kBlock = 32;

__global__ void step_kernel(adp::Scalar* table, long stride, int count, int steps, adp::Scalar dt) {
  const int index = blockIdx.x * kBlock + threadIdx.x;
  if (index < count) adp::control_step({table + index, stride}, steps, dt);
}

extern "C" int adp_step(adp::Scalar* table, long stride, int count, int steps, double dt,
                        int /* threads */, void* stream) {
  step_kernel<<<(count + kBlock - 1) / kBlock, kBlock, 0, static_cast<cudaStream_t>(stream)>>>(
      table, stride, count, steps, adp::Scalar(dt));
  return cudaGetLastError();
}

extern "C" int adp_lanes() { return adp::kLanes; }
