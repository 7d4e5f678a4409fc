// The forward and backward passes of network.py, a tile of samples at a time.
//
// A sample's row holds the even half of a layer, then the odd half. Pre-activations are their sum
// and difference, so a layer takes two products, each a quarter of the dense one.
#include <algorithm>
#include <vector>

#include "products.hpp"

namespace adp {

constexpr int kTile = 64;
constexpr float kHalfRoot = 0.70710678f;

// To 1e-6, and with nothing that keeps a loop from being vectorised.
inline float sigmoid(float x) {
  float power = -1.44269504f * x;
  power = power < -60.f ? -60.f : power;
  power = power > 60.f ? 60.f : power;
  const float rounder = 12582912.f, rounded = power + rounder, f = power - (rounded - rounder);
  const float two_to_f =
      1 + f * (0.69312420f + f * (0.24022649f + f * (0.05590642f + f * 0.00966637f)));
  return 1 / (1 + same_bits<float>(same_bits<Word>(two_to_f) + (same_bits<Word>(rounded) << 23)));
}

struct Layer {
  int in, out;  // Of one half.
  int weights, bias;  // Places in the flat vector. The weights are 2 x in x out.
  int values, slopes;  // Places in a tile's memory: its inputs, and their activation's slopes.
};

struct SymmetricMlp {
  std::vector<Layer> layers;
  int size = 0, tile_memory = 0, widest = 0;

  SymmetricMlp(int depth, const int* halves) {
    for (int i = 0; i < depth; ++i) {
      const int in = halves[i], out = halves[i + 1], cells = kTile * 2 * in;
      layers.push_back({in, out, size, size + 2 * in * out, tile_memory, tile_memory + cells});
      size += 2 * in * out + out;
      tile_memory += (i ? 2 : 1) * cells;
      widest = std::max({widest, 2 * in, 2 * out});
    }
  }

  // Each half's matrix, or its transpose, as words at its place in the flat vector.
  Buffer<Word> packed(const float* weights, bool transposed) const {
    Buffer<Word> words(size / kPerWord);
    for (size_t i = transposed; i < layers.size(); ++i) {
      const int in = layers[i].in, out = layers[i].out;
      Buffer<Stored> matrix(in * out);
      for (int first : {layers[i].weights, layers[i].weights + in * out}) {
        if (transposed)
          for (int k = 0; k < in; ++k)
            for (int j = 0; j < out; ++j) matrix[j * in + k] = narrow(weights[first + k * out + j]);
        else
          std::transform(weights + first, weights + first + in * out, matrix.begin(),
                         [](float x) { return narrow(x); });
        pack_columns(matrix.data(), transposed ? out : in, transposed ? in : out,
                     &words[first / kPerWord]);
      }
    }
    return words;
  }
};

// sums = rows x matrix, for both halves.
inline void multiply_halves(const Stored* rows, int in, const Word* matrices, int out, float* sums) {
  const int depth = in / kPerWord;
  for (int half : {0, 1})
    Product{kTile, out, depth, (const Word*)rows + half * depth, 2 * depth, 1,
            matrices + half * depth * out, out, sums + half * out, 2 * out, false}.compute();
}

// SiLU on the left and the right unit of each pair.
inline void activate(const float* sums, const float* bias, int n, Stored* values, Stored* slopes) {
  for (int row = 0; row < kTile; ++row, sums += 2 * n, values += 2 * n, slopes += 2 * n)
#pragma omp simd
    for (int j = 0; j < n; ++j) {
      const float even = kHalfRoot * (sums[j] + bias[j]), odd = kHalfRoot * sums[n + j];
      const float left_gate = sigmoid(even + odd), left = (even + odd) * left_gate;
      const float right_gate = sigmoid(even - odd), right = (even - odd) * right_gate;
      values[j] = narrow(kHalfRoot * (left + right));
      values[n + j] = narrow(kHalfRoot * (left - right));
      slopes[j] = narrow(left_gate + left * (1 - left_gate));
      slopes[n + j] = narrow(right_gate + right * (1 - right_gate));
    }
}

// From the gradient of the values that `activate` gave to that of its sums.
inline void activate_back(const float* gradient, const Stored* slopes, int n, Stored* errors) {
  for (int row = 0; row < kTile; ++row, gradient += 2 * n, slopes += 2 * n, errors += 2 * n)
#pragma omp simd
    for (int j = 0; j < n; ++j) {
      const float left = (gradient[j] + gradient[n + j]) * widen(slopes[j]);
      const float right = (gradient[j] - gradient[n + j]) * widen(slopes[n + j]);
      errors[j] = narrow((left + right) / 2);
      errors[n + j] = narrow((left - right) / 2);
    }
}

// The tiles that one of `threads` takes, as the first sample of each.
template <class Work>
void for_tiles(int count, int thread, int threads, Work work) {
  const int tiles = (count + kTile - 1) / kTile;
  for (int tile = tiles * thread / threads; tile < tiles * (thread + 1) / threads; ++tile)
    work(tile * kTile, std::min(kTile, count - tile * kTile));
}

}  // namespace adp

using namespace adp;

extern "C" int adp_stored_bytes() { return sizeof(Stored); }

// How many stored numbers a backward pass over `count` samples needs from the forward pass.
extern "C" long adp_memory(int depth, const int* halves, int count) {
  return long(SymmetricMlp(depth, halves).tile_memory) * ((count + kTile - 1) / kTile);
}

// From components x samples to rows of halves. Each entry mixes two components.
extern "C" void adp_fold(const float* inputs, int count, int width, const int64_t* components,
                         const float* shares, Stored* rows, int threads) {
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int first = 0; first < count; first += kTile) {
    const int samples = std::min(kTile, count - first);
    for (int k = 0; k < width; ++k) {
      const float* a = inputs + components[2 * k] * count + first;
      const float* b = inputs + components[2 * k + 1] * count + first;
      Stored mixed[kTile];
#pragma omp simd
      for (int s = 0; s < samples; ++s)
        mixed[s] = narrow(shares[2 * k] * a[s] + shares[2 * k + 1] * b[s]);
      for (int s = 0; s < samples; ++s) rows[long(first + s) * width + k] = mixed[s];
    }
  }
}

// The outputs for the `chosen` of `rows`. `memory` may be null if no backward pass will follow.
extern "C" void adp_forward(int depth, const int* halves, const float* weights, const Stored* rows,
                            const int64_t* chosen, int count, float* outputs, Stored* memory,
                            int threads) {
  const SymmetricMlp network(depth, halves);
  const Buffer<Word> matrices = network.packed(weights, false);
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int thread = 0; thread < threads; ++thread) {
    Buffer<float> sums(kTile * network.widest);
    Buffer<Stored> passing(memory ? 0 : network.tile_memory);
    for_tiles(count, thread, threads, [&](int first, int samples) {
      Stored* tile = memory ? memory + long(first / kTile) * network.tile_memory : passing.data();
      const int width = 2 * halves[0];
      for (int s = 0; s < kTile; ++s)
        std::copy_n(rows + chosen[first + std::min(s, samples - 1)] * width, width, tile + s * width);
      for (int i = 0; i < depth; ++i) {
        const Layer& layer = network.layers[i];
        multiply_halves(tile + layer.values, layer.in, &matrices[layer.weights / kPerWord],
                        layer.out, sums.data());
        if (i + 1 == depth) break;
        const Layer& next = network.layers[i + 1];
        activate(sums.data(), weights + layer.bias, layer.out, tile + next.values,
                 tile + next.slopes);
      }
      const int n = halves[depth];
      float* output = outputs + long(first) * 2 * n;
      std::copy_n(sums.data(), samples * 2 * n, output);
      for (int s = 0; s < samples; ++s)
        for (int j = 0; j < n; ++j) output[s * 2 * n + j] += weights[network.size - n + j];
    });
  }
}

// Adds the weights' gradient to `gradients`, which has a row for each thread.
extern "C" void adp_backward(int depth, const int* halves, const float* weights,
                             const Stored* memory, int count, const float* output_gradient,
                             float* gradients, int threads) {
  const SymmetricMlp network(depth, halves);
  const Buffer<Word> matrices = network.packed(weights, true);
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int thread = 0; thread < threads; ++thread) {
    float* gradient = gradients + long(thread) * network.size;
    const int cells = kTile * network.widest;
    Buffer<float> sums(cells);
    Buffer<Stored> errors(cells);
    Buffer<Word> packed_errors(cells / kPerWord), packed_values(cells / kPerWord);
    for_tiles(count, thread, threads, [&](int first, int samples) {
      const Stored* tile = memory + long(first / kTile) * network.tile_memory;
      const int width = 2 * halves[depth];
      const float* given = output_gradient + long(first) * width;
      std::fill_n(errors.begin(), kTile * width, 0);
      std::transform(given, given + samples * width, errors.begin(),
                     [](float x) { return narrow(x); });
      for (int i = depth - 1; i >= 0; --i) {
        const auto [in, out, matrix, bias, values, slopes] = network.layers[i];
        for (int s = 0; s < kTile; ++s) {
          const Stored* error = &errors[s * 2 * out];
          std::transform(error, error + out, gradient + bias, gradient + bias,
                         [](Stored x, float sum) { return sum + widen(x); });
        }
        pack_columns(tile + values, kTile, 2 * in, packed_values.data());
        pack_columns(errors.data(), kTile, 2 * out, packed_errors.data());
        for (int half : {0, 1})
          Product{in, out, kTile / kPerWord, &packed_values[half * in], 1, 2 * in,
                  &packed_errors[half * out], 2 * out, gradient + matrix + half * in * out, out,
                  true}.compute();
        if (i == 0) break;
        multiply_halves(errors.data(), out, &matrices[matrix / kPerWord], in, sums.data());
        activate_back(sums.data(), tile + slopes, in, errors.data());
      }
    });
  }
}
