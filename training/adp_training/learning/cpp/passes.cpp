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

  // Each layer's two matrices, or their transposes, of which the first layer's are never needed.
  std::vector<Packed> packed(const float* weights, bool transposed) const {
    std::vector<Packed> matrices(2 * layers.size());
    for (size_t i = transposed ? 2 : 0; i < matrices.size(); ++i) {
      const int in = layers[i / 2].in, out = layers[i / 2].out;
      const float* own = weights + layers[i / 2].weights + i % 2 * in * out;
      Buffer<Stored> matrix(in * out);
      if (transposed)
        for (int j = 0; j < out; ++j)
          for (int k = 0; k < in; ++k) matrix[j * in + k] = narrow(own[k * out + j]);
      else
        std::transform(own, own + in * out, matrix.begin(), [](float x) { return narrow(x); });
      matrices[i].pack(matrix.data(), transposed ? out : in, transposed ? in : out);
    }
    return matrices;
  }
};

// A matrix with two entries in each row, as a change to or from a parity basis has.
struct Mixing {
  int rows;
  const int64_t* columns;
  const float* shares;
};

// From components x `count` samples to a row of halves for each of the first `samples`.
inline void fold(const Mixing& mixing, const float* values, long count, int samples, Stored* rows) {
  const int width = mixing.rows / kPerWord;
  constexpr int kWords = 16;  // A cache line of each row is written at a time.
  alignas(64) Word words[kWords][kTile];
  alignas(64) Stored mixed[kPerWord][kTile];
  for (int first = 0; first < width; first += kWords) {
    const int group = std::min(kWords, width - first);
    for (int word = 0; word < group; ++word) {
      for (int part = 0; part < kPerWord; ++part) {
        const int k = 2 * ((first + word) * kPerWord + part);
        const float* a = values + mixing.columns[k] * count;
        const float* b = values + mixing.columns[k + 1] * count;
#pragma omp simd
        for (int s = 0; s < samples; ++s)
          mixed[part][s] = narrow(mixing.shares[k] * a[s] + mixing.shares[k + 1] * b[s]);
      }
#pragma omp simd
      for (int s = 0; s < samples; ++s) words[word][s] = word_of(&mixed[0][s], kTile);
    }
    for (int s = 0; s < samples; ++s)
      for (int word = 0; word < group; ++word) ((Word*)rows)[s * width + first + word] = words[word][s];
  }
}

// sums = rows x matrix, for both halves.
inline void multiply_halves(const Stored* rows, int in, const Packed* matrices, int out, float* sums) {
  const int depth = in / kPerWord;
  for (int half : {0, 1})
    Product{kTile, out, depth, (const Word*)rows + half * depth, 2 * depth, 1,
            matrices[half].words.data(), matrices[half].step, sums + half * out, 2 * out, false}.compute();
}

// SiLU on the left and the right unit of each pair. Only a backward pass needs the slopes.
template <bool Slopes>
inline void activate(const float* sums, const float* bias, int n, Stored* values, Stored* slopes) {
  for (int row = 0; row < kTile; ++row, sums += 2 * n, values += 2 * n, slopes += 2 * n)
#pragma omp simd
    for (int j = 0; j < n; ++j) {
      const float even = kHalfRoot * (sums[j] + bias[j]), odd = kHalfRoot * sums[n + j];
      const float left_gate = sigmoid(even + odd), left = (even + odd) * left_gate;
      const float right_gate = sigmoid(even - odd), right = (even - odd) * right_gate;
      values[j] = narrow(kHalfRoot * (left + right));
      values[n + j] = narrow(kHalfRoot * (left - right));
      if (!Slopes) continue;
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

}  // namespace adp

using namespace adp;

extern "C" int adp_stored_bytes() { return sizeof(Stored); }

// How many stored numbers a backward pass over `count` samples needs from the forward pass.
extern "C" long adp_memory(int depth, const int* halves, int count) {
  return long(SymmetricMlp(depth, halves).tile_memory) * ((count + kTile - 1) / kTile);
}

extern "C" void adp_fold(const Mixing* mixing, const float* inputs, int count, Stored* rows) {
  for (int first = 0; first < count; first += kTile)
    fold(*mixing, inputs + first, count, std::min(kTile, count - first), rows + long(first) * mixing->rows);
}

// The outputs (components x `count`) for the `chosen` of `rows`. `memory` may be null if no backward
// pass will follow.
extern "C" void adp_forward(int depth, const int* halves, const float* weights, const Stored* rows,
                            const int64_t* chosen, int count, const Mixing* unfolding, float* outputs,
                            Stored* memory) {
  const SymmetricMlp network(depth, halves);
  const std::vector<Packed> matrices = network.packed(weights, false);
  Buffer<float> sums(kTile * network.widest);
  Buffer<Stored> passing(memory ? 0 : network.tile_memory);
  for (int first = 0; first < count; first += kTile) {
    Stored* tile = memory ? memory + long(first / kTile) * network.tile_memory : passing.data();
    const int samples = std::min(kTile, count - first), width = 2 * halves[0], n = halves[depth];
    for (int s = 0; s < kTile; ++s)
      std::copy_n(rows + chosen[first + std::min(s, samples - 1)] * width, width, tile + s * width);
    for (int i = 0; i < depth; ++i) {
      const Layer& layer = network.layers[i];
      multiply_halves(tile + layer.values, layer.in, &matrices[2 * i], layer.out, sums.data());
      if (i + 1 == depth) break;
      const Layer& next = network.layers[i + 1];
      (memory ? activate<true> : activate<false>)(sums.data(), weights + layer.bias, layer.out,
                                                  tile + next.values, tile + next.slopes);
    }
    for (int s = 0; s < samples; ++s)
      for (int j = 0; j < n; ++j) sums[s * 2 * n + j] += weights[network.size - n + j];
    for (int k = 0; k < unfolding->rows; ++k) {
      const float *a = &sums[unfolding->columns[2 * k]], *b = &sums[unfolding->columns[2 * k + 1]];
      const float a_share = unfolding->shares[2 * k], b_share = unfolding->shares[2 * k + 1];
      for (int s = 0; s < samples; ++s)
        outputs[long(k) * count + first + s] = a_share * a[s * 2 * n] + b_share * b[s * 2 * n];
    }
  }
}

// Adds the weights' gradient to `gradient`, given that of the outputs (components x `count`).
extern "C" void adp_backward(int depth, const int* halves, const float* weights, const Stored* memory,
                             int count, const Mixing* folding, const float* output_gradient,
                             float* gradient) {
  const SymmetricMlp network(depth, halves);
  const std::vector<Packed> matrices = network.packed(weights, true);
  Buffer<float> sums(kTile * network.widest);
  Buffer<Stored> errors(kTile * network.widest);
  Packed packed_errors, packed_values;
  for (int first = 0; first < count; first += kTile) {
    const Stored* tile = memory + long(first / kTile) * network.tile_memory;
    std::fill_n(errors.begin(), kTile * folding->rows, 0);
    fold(*folding, output_gradient + first, count, std::min(kTile, count - first), errors.data());
    for (int i = depth - 1; i >= 0; --i) {
      const auto [in, out, matrix, bias, values, slopes] = network.layers[i];
      for (int s = 0; s < kTile; ++s) {
        const Stored* error = &errors[s * 2 * out];
        std::transform(error, error + out, gradient + bias, gradient + bias,
                       [](Stored x, float sum) { return sum + widen(x); });
      }
      packed_values.pack(tile + values, kTile, 2 * in);
      packed_errors.pack(errors.data(), kTile, 2 * out);
      for (int half : {0, 1})
        Product{in, out, kTile / kPerWord, &packed_values.words[half * in], 1, packed_values.step,
                &packed_errors.words[half * out], packed_errors.step,
                gradient + matrix + half * in * out, out, true}.compute();
      if (i == 0) break;
      multiply_halves(errors.data(), out, &matrices[2 * i], in, sums.data());
      activate_back(sums.data(), tile + slopes, in, errors.data());
    }
  }
}
