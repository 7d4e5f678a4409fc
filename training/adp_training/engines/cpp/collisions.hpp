// The robot against itself: frictionless springs between capsules.
#pragma once
#include "dynamics.hpp"

namespace adp {

// Shares of the overlap and of the closing speed that one step takes out. Both stay well under 1
// because the springs are explicit and a pair's effective mass is only an average.
constexpr Scalar kOverlapShare = 0.2;
constexpr Scalar kClosingShare = 0.25;

struct Segment {
  Vec3 start, span;
};

// The nearest points of two segments that have a length.
ADP_FN void nearest_points(const Segment& a, Scalar a_square, const Segment& b, Scalar b_square,
                           Vec3& on_a, Vec3& on_b) {
  const Real zero{}, one = all(1);
  const Vec3 apart = a.start - b.start;
  const Real ab = dot(a.span, b.span), ad = dot(a.span, apart), bd = dot(b.span, apart);
  const Real skew = greater(a_square * b_square - ab * ab, all(1e-12));
  Real s = clamp((ab * bd - b_square * ad) / skew, zero, one);
  const Real t = clamp((ab * s + bd) * (1 / b_square), zero, one);
  s = clamp((ab * t - ad) * (1 / a_square), zero, one);
  on_a = a.start + a.span * s;
  on_b = b.start + b.span * t;
}

// Adds the springs' forces to the bodies, and reports overlaps with itself and with the floor.
ADP_FN void collide_capsules(const Environment& env, Tree& tree, Scalar dt) {
  Segment segment[robot::kCapsules];
  Real lowest = all(1e3);
  for (int c = 0; c < robot::kCapsules; ++c) {
    const Body& body = tree.body[robot::capsule_body[c]];
    Segment& s = segment[c];
    s = {body.point(robot::capsule_start[c]), body.orientation * all(robot::capsule_span[c])};
    if (robot::capsule_meets_floor[c])
      lowest = lesser(lowest, s.start.z + lesser(s.span.z, Real{}) - robot::capsule_radius[c]);
  }
  env(row::body_height) = lowest + env(row::base_pos, 2);

  for (int pair = 0; pair < robot::kPairs; ++pair) {
    const int a = robot::pair[pair][0], b = robot::pair[pair][1];
    Vec3 on_a, on_b;
    nearest_points(segment[a], robot::capsule_square[a], segment[b], robot::capsule_square[b], on_a, on_b);
    const Vec3 apart = on_a - on_b;
    const Scalar reach = robot::capsule_radius[a] + robot::capsule_radius[b];
    if (!any_positive(reach * reach - dot(apart, apart))) continue;

    Body& first = tree.body[robot::capsule_body[a]];
    Body& second = tree.body[robot::capsule_body[b]];
    const Real distance = root(dot(apart, apart) + Scalar(1e-12)), overlap = reach - distance;
    const Vec3 normal = apart * (1 / distance);
    const Real closing = dot(normal, velocity_at(on_a, second.velocity - first.velocity));
    const Real push = (overlap * (kOverlapShare / dt) + closing * kClosingShare) * (robot::pair_mass[pair] / dt);
    const Vec6 force = force_at(on_a, normal * (overlap > 0 ? greater(push, Real{}) : Real{}));
    first.bias = first.bias - force;
    second.bias = second.bias + force;
    env(row::self_overlap) = greater(env(row::self_overlap), overlap);
  }
}

}  // namespace adp
