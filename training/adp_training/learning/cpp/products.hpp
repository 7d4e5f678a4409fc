// Matrix products, in bfloat16 where the processor multiplies it and otherwise in float32.
//
// The unit is a 32-bit word: one float32, or two bfloat16 that are neighbours in the sum.
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>
#include <vector>
#ifdef __AVX512BF16__
#include <immintrin.h>
#endif

namespace adp {

#if defined(__AVX512F__)
constexpr int kLanes = 16, kVectors = 4;  // The sums that fit the registers, for each row.
#elif defined(__AVX__)
constexpr int kLanes = 8, kVectors = 2;
#else
constexpr int kLanes = 4, kVectors = 2;
#endif
constexpr int kRows = 6;

using Word = uint32_t;
typedef float Floats __attribute__((vector_size(4 * kLanes)));
typedef Word Words __attribute__((vector_size(4 * kLanes)));

template <class T>
T load(const void* unaligned) {
  T value;
  std::memcpy(&value, unaligned, sizeof value);
  return value;
}
template <class To, class From>
To same_bits(From from) { return load<To>(&from); }

// A vector that straddles two cache lines takes twice as long to load.
template <class T>
struct Aligned {
  using value_type = T;
  T* allocate(size_t n) { return (T*)operator new(n * sizeof(T), std::align_val_t(64)); }
  void deallocate(T* p, size_t) { operator delete(p, std::align_val_t(64)); }
};
template <class T>
using Buffer = std::vector<T, Aligned<T>>;

#ifdef __AVX512BF16__
using Stored = uint16_t;
inline Stored narrow(float x) { return (same_bits<Word>(x) + 0x8000) >> 16; }
inline float widen(Stored x) { return same_bits<float>(Word(x) << 16); }
inline Word word_of(const Stored* x, long next) { return x[0] | Word(x[next]) << 16; }
inline Floats add_products(Floats sum, Words a, Words b) {
  return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
}
#else
using Stored = float;
inline Stored narrow(float x) { return x; }
inline float widen(Stored x) { return x; }
inline Word word_of(const Stored* x, long) { return same_bits<Word>(*x); }
inline Floats add_products(Floats sum, Words a, Words b) { return sum + (Floats)a * (Floats)b; }
#endif
constexpr int kPerWord = sizeof(Word) / sizeof(Stored);

// A matrix as words that run down its columns. Words along its rows need no packing.
struct Packed {
  Buffer<Word> words;
  int step;  // An odd number of cache lines, or a column's words would share a few cache sets.

  void pack(const Stored* matrix, int height, int width) {
    step = ((width + 15) / 16 | 1) * 16;
    words.resize(std::max<size_t>(words.size(), height / kPerWord * step));
    Word* packed = words.data();
    for (int row = 0; row < height; row += kPerWord, packed += step)
#pragma omp simd
      for (int column = 0; column < width; ++column)
        packed[column] = word_of(matrix + row * width + column, width);
  }
};

// c = a b, or c += a b. `a` is rows x depth, `b` depth x columns, and depth counts words.
// Rows come in pairs and columns in sixteens. Each step is from one row or word to the next.
struct Product {
  int rows, columns, depth;
  const Word* a;
  int a_row_step, a_depth_step;
  const Word* b;
  int b_step;
  float* c;
  int c_step;
  bool add;

  void compute() const {
    int column = 0;
    for (; column + kVectors * kLanes <= columns; column += kVectors * kLanes)
      strip<kVectors>(column);
    for (; column + 2 * kLanes <= columns; column += 2 * kLanes) strip<2>(column);
    for (; column < columns; column += kLanes) strip<1>(column);
  }

  template <int Vectors>
  void strip(int column) const {
    int row = rows - rows % kRows;
    blocks<kRows, Vectors>(0, row, column);
    if (rows - row == 4) blocks<4, Vectors>(row, rows, column);
    if (rows - row == 2) blocks<2, Vectors>(row, rows, column);
  }

  // Inlined, its loop would run out of registers.
  template <int Rows, int Vectors>
  __attribute__((noinline)) void blocks(int row, int end, int column) const {
    const Product p = *this;  // A copy, which no store to `c` can change.
    for (; row < end; row += Rows) {
      auto result = [&](int n) {
        return p.c + (row + n / Vectors) * p.c_step + column + n % Vectors * kLanes;
      };
      Floats sums[Rows * Vectors];
#pragma GCC unroll 24
      for (int n = 0; n < Rows * Vectors; ++n) sums[n] = p.add ? load<Floats>(result(n)) : Floats{};
      const Word *left = p.a + row * p.a_row_step, *right = p.b + column;
      for (int k = 0; k < p.depth; ++k, left += p.a_depth_step, right += p.b_step)
#pragma GCC unroll 24
        for (int n = 0; n < Rows * Vectors; ++n)
          sums[n] = add_products(sums[n], Words{} + left[n / Vectors * p.a_row_step],
                                 load<Words>(right + n % Vectors * kLanes));
#pragma GCC unroll 24
      for (int n = 0; n < Rows * Vectors; ++n) {
        const Floats sum = sums[n];
        std::memcpy(result(n), &sum, sizeof sum);
      }
    }
  }
};

}  // namespace adp
