// Access to one column, or one vector of columns, of the table that Python shares with us.
#pragma once
#include "spatial.hpp"
// Generated: the robot (namespace robot) and the first row of each field (namespace row).
#include "robot.hpp"

namespace adp {

struct Environment {
  Scalar* column;
  long stride;

  ADP_FN Real& operator()(int field, int i = 0) const {
    return *reinterpret_cast<Real*>(column + (field + i) * stride);
  }
  ADP_FN Vec3 vector(int field, int i = 0) const {
    return {(*this)(field, 3 * i), (*this)(field, 3 * i + 1), (*this)(field, 3 * i + 2)};
  }
  ADP_FN void set(int field, int i, const Vec3& v) const {
    (*this)(field, 3 * i) = v.x;
    (*this)(field, 3 * i + 1) = v.y;
    (*this)(field, 3 * i + 2) = v.z;
  }
};

}  // namespace adp
