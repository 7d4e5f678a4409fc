// Three-dimensional and spatial (Featherstone) algebra.
#pragma once
#include "real.hpp"

namespace adp {

struct Vec3 {
  Real x, y, z;
};
ADP_FN Vec3 all(const Scalar (&v)[3]) { return {all(v[0]), all(v[1]), all(v[2])}; }
ADP_FN Vec3 operator+(const Vec3& a, const Vec3& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
ADP_FN Vec3 operator-(const Vec3& a, const Vec3& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
ADP_FN Vec3 operator*(const Vec3& a, Real k) { return {a.x * k, a.y * k, a.z * k}; }
ADP_FN Real dot(const Vec3& a, const Vec3& b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
ADP_FN Vec3 cross(const Vec3& a, const Vec3& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// A 3 x 3 matrix, by columns.
struct Mat3 {
  Vec3 x, y, z;
  ADP_FN Vec3& operator[](int i) { return i == 0 ? x : i == 1 ? y : z; }
  ADP_FN const Vec3& operator[](int i) const { return i == 0 ? x : i == 1 ? y : z; }
};
ADP_FN Mat3 all(const Scalar (&m)[3][3]) { return {all(m[0]), all(m[1]), all(m[2])}; }
ADP_FN Vec3 operator*(const Mat3& m, const Vec3& v) { return m.x * v.x + m.y * v.y + m.z * v.z; }
ADP_FN Mat3 operator*(const Mat3& a, const Mat3& b) { return {a * b.x, a * b.y, a * b.z}; }
ADP_FN Mat3 transposed(const Mat3& m) {
  return {{m.x.x, m.y.x, m.z.x}, {m.x.y, m.y.y, m.z.y}, {m.x.z, m.y.z, m.z.z}};
}

// The rotation of the unit quaternion (w, v).
ADP_FN Mat3 rotation(Real w, const Vec3& v) {
  const Vec3 d = v + v;
  return {{1 - d.y * v.y - d.z * v.z, d.x * v.y + d.z * w, d.x * v.z - d.y * w},
          {d.x * v.y - d.z * w, 1 - d.x * v.x - d.z * v.z, d.y * v.z + d.x * w},
          {d.x * v.z + d.y * w, d.y * v.z - d.x * w, 1 - d.x * v.x - d.y * v.y}};
}

// A motion or a force: the angular part, then the linear part.
struct Vec6 {
  Real at[6];
  ADP_FN Real& operator[](int i) { return at[i]; }
  ADP_FN Real operator[](int i) const { return at[i]; }
  ADP_FN Vec3 angular() const { return {at[0], at[1], at[2]}; }
  ADP_FN Vec3 linear() const { return {at[3], at[4], at[5]}; }
};
ADP_FN Vec6 join(const Vec3& a, const Vec3& b) { return {{a.x, a.y, a.z, b.x, b.y, b.z}}; }
ADP_FN Vec6 operator+(const Vec6& a, const Vec6& b) {
  return join(a.angular() + b.angular(), a.linear() + b.linear());
}
ADP_FN Vec6 operator-(const Vec6& a, const Vec6& b) {
  return join(a.angular() - b.angular(), a.linear() - b.linear());
}
ADP_FN Vec6 operator*(const Vec6& a, Real k) { return join(a.angular() * k, a.linear() * k); }
ADP_FN Real dot(const Vec6& a, const Vec6& b) {
  return dot(a.angular(), b.angular()) + dot(a.linear(), b.linear());
}
ADP_FN Vec6 cross_motion(const Vec6& v, const Vec6& m) {
  return join(cross(v.angular(), m.angular()),
              cross(v.angular(), m.linear()) + cross(v.linear(), m.angular()));
}
ADP_FN Vec6 cross_force(const Vec6& v, const Vec6& f) {
  return join(cross(v.angular(), f.angular()) + cross(v.linear(), f.linear()),
              cross(v.angular(), f.linear()));
}
ADP_FN Vec6 force_at(const Vec3& point, const Vec3& force) {
  return join(cross(point, force), force);
}
ADP_FN Vec3 velocity_at(const Vec3& point, const Vec6& v) {
  return v.linear() + cross(v.angular(), point);
}

// A symmetric 6 x 6 matrix, stored as its lower triangle.
struct Sym6 {
  Real at[21];
  static ADP_FN int index(int i, int j) {
    return i > j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i;
  }
  ADP_FN Real& operator()(int i, int j) { return at[index(i, j)]; }
  ADP_FN Real operator()(int i, int j) const { return at[index(i, j)]; }
  ADP_FN Vec6 column(int j) const {
    const Sym6& m = *this;
    return {{m(0, j), m(1, j), m(2, j), m(3, j), m(4, j), m(5, j)}};
  }
  ADP_FN void add(const Sym6& other) {
    ADP_UNROLL
    for (int i = 0; i < 21; ++i) at[i] += other.at[i];
  }
  // Adds k v v^T.
  ADP_FN void add_outer(const Vec6& v, Real k) {
    ADP_UNROLL
    for (int i = 0; i < 6; ++i) {
      ADP_UNROLL
      for (int j = 0; j <= i; ++j) (*this)(i, j) += v[i] * k * v[j];
    }
  }
};
ADP_FN Vec6 operator*(const Sym6& m, const Vec6& v) {
  Vec6 result = m.column(0) * v[0];
  ADP_UNROLL
  for (int j = 1; j < 6; ++j) result = result + m.column(j) * v[j];
  return result;
}

// The factor L of a positive definite matrix L L^T. The diagonal is stored inverted.
struct Cholesky {
  Sym6 lower;
  ADP_FN void factor(const Sym6& m) {
    ADP_UNROLL
    for (int i = 0; i < 6; ++i) {
      ADP_UNROLL
      for (int j = 0; j <= i; ++j) {
        Real rest = m(i, j);
        ADP_UNROLL
        for (int k = 0; k < j; ++k) rest -= lower(i, k) * lower(j, k);
        lower(i, j) = i == j ? 1 / root(rest) : rest * lower(j, j);
      }
    }
  }
  // L^-1 v
  ADP_FN Vec6 solve_lower(Vec6 v) const {
    ADP_UNROLL
    for (int i = 0; i < 6; ++i) {
      ADP_UNROLL
      for (int k = 0; k < i; ++k) v[i] -= lower(i, k) * v[k];
      v[i] *= lower(i, i);
    }
    return v;
  }
  // L^-T v
  ADP_FN Vec6 solve_upper(Vec6 v) const {
    ADP_UNROLL
    for (int i = 5; i >= 0; --i) {
      ADP_UNROLL
      for (int k = i + 1; k < 6; ++k) v[i] -= lower(k, i) * v[k];
      v[i] *= lower(i, i);
    }
    return v;
  }
};

// A rigid body's inertia about the origin.
struct Inertia {
  Real mass;
  Vec3 moment;  // mass times the centre of mass
  Real xx, xy, xz, yy, yz, zz;

  // Of a ball at `c`.
  static ADP_FN Inertia of(Real mass, const Vec3& c, Real about_centre) {
    const Vec3 h = c * mass;
    const Real x = h.x * c.x, y = h.y * c.y + about_centre, z = h.z * c.z;
    return {mass, h, y + z, -h.x * c.y, -h.x * c.z, x + z + about_centre, -h.y * c.z, x + y};
  }
  // Adds k v v^T to the rotational part.
  ADP_FN void add_outer(const Vec3& v, Real k) {
    const Vec3 w = v * k;
    xx += w.x * v.x, xy += w.x * v.y, xz += w.x * v.z;
    yy += w.y * v.y, yz += w.y * v.z, zz += w.z * v.z;
  }
  ADP_FN Vec6 operator*(const Vec6& v) const {
    const Mat3 rotational{{xx, xy, xz}, {xy, yy, yz}, {xz, yz, zz}};
    return join(rotational * v.angular() + cross(moment, v.linear()),
                v.linear() * mass - cross(moment, v.angular()));
  }
  ADP_FN Sym6 matrix() const {
    const Real o{};
    const Vec3& h = moment;
    return {{xx,                       //
             xy,   yy,                 //
             xz,   yz,   zz,           //
             o,    h.z,  -h.y, mass,   //
             -h.z, o,    h.x,  o, mass,  //
             h.y,  -h.x, o,    o, o, mass}};
  }
};

}  // namespace adp
