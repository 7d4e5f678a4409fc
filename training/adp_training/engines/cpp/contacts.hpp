// The two feet against the floor z = 0: projected Gauss-Seidel on impulses, in a round cone.
#pragma once
#include "dynamics.hpp"

namespace adp {

constexpr int kSweeps = 6;
constexpr Scalar kDepthRate = 20;  // 1/s; the speed at which a point leaves the floor, over its depth

// How a foot is tied to the rest. Forces and motions are taken about the foot's own origin. A force
// f adds dot(joint[k], f) to the effort of the leg's joint k, and dot(base[i], f) to the base's.
struct Leg {
  Vec6 joint[robot::kLegJoints];
  Vec6 base[6];
  Sym6 mobility;  // the foot's inverse inertia
  Vec6 velocity;  // at the end of the step, with the impulses so far
};

struct SolePoint {
  Vec3 position;
  Vec6 response[3];  // the foot's motion after a unit impulse along x, y and z
  Real normal_mass, tangent_mass, x_per_z, y_per_z;
  Real least_rise;  // the lowest vertical velocity allowed
  Vec3 impulse;
};

ADP_FN void prepare_leg(const Environment& env, const Tree& tree, int side, Scalar dt, Leg& leg) {
  const Body& foot = tree.body[robot::leg[side][0]];
  // Six unit forces travel up the leg side by side, so that none waits for another.
  const Vec3& p = foot.position;
  const Real o{}, l = all(1);
  Vec6 force[6] = {{l, o, o, o, o, o},      {o, l, o, o, o, o},      {o, o, l, o, o, o},
                   {o, p.z, -p.y, l, o, o}, {-p.z, o, p.x, o, l, o}, {p.y, -p.x, o, o, o, l}};
  for (int k = 0; k < robot::kLegJoints; ++k) {
    const Body& body = tree.body[robot::leg[side][k]];
    for (int i = 0; i < 6; ++i) {
      leg.joint[k][i] = dot(body.axis, force[i]);
      force[i] = force[i] - body.coupling * (leg.joint[k][i] * body.mobility);
    }
  }
  for (int i = 0; i < 6; ++i) {
    const Vec6 at_base = tree.base.solve_lower(force[i]);
    ADP_UNROLL
    for (int k = 0; k < 6; ++k) leg.base[k][i] = at_base[k];
  }
  Sym6 mobility{};
  Vec6 acceleration = join(Vec3{}, env.vector(row::gravity));
  for (int k = 0; k < robot::kLegJoints; ++k) {
    const Body& body = tree.body[robot::leg[side][k]];
    mobility.add_outer(leg.joint[k], body.mobility);
    acceleration = acceleration + leg.joint[k] * (body.effort * body.mobility);
  }
  for (int k = 0; k < 6; ++k) {
    mobility.add_outer(leg.base[k], all(1));
    acceleration = acceleration + leg.base[k] * tree.base_effort[k];
  }
  leg.mobility = mobility;
  const Vec3 linear = velocity_at(foot.position, foot.velocity) + env.vector(row::base_vel);
  leg.velocity = join(foot.velocity.angular(), linear) + acceleration * all(dt);
}

// Returns the point's height over the floor.
ADP_FN Real prepare_point(const Environment& env, const Body& foot, const Leg& leg, int index,
                          Scalar dt, SolePoint& point) {
  Vec3 r = foot.orientation * all(robot::sole_centre[index]);
  r.z -= robot::sole_radius[index];
  const Sym6& w = leg.mobility;
  point.position = r;
  point.response[0] = w.column(3) + w.column(1) * r.z - w.column(2) * r.y;
  point.response[1] = w.column(4) + w.column(2) * r.x - w.column(0) * r.z;
  point.response[2] = w.column(5) + w.column(0) * r.y - w.column(1) * r.x;
  const Vec3 per_z = velocity_at(r, point.response[2]);
  point.normal_mass = 1 / per_z.z;
  point.x_per_z = per_z.x;
  point.y_per_z = per_z.y;
  point.tangent_mass =
      1 / greater(velocity_at(r, point.response[0]).x, velocity_at(r, point.response[1]).y);

  // A hard floor stops the point as it arrives. A soft one lets it keep part of its speed.
  const Real height = env(row::base_pos, 2) + foot.position.z + r.z;
  const Real rise = velocity_at(foot.position + r, foot.velocity).z + env(row::base_vel, 2);
  point.least_rise = -height * (height > 0 ? all(1 / dt) : all(kDepthRate)) +
                     env(row::softness) * lesser(rise, Real{});
  point.impulse = env.vector(row::sole_impulse, index);
  return height;
}

// The impulse that, with the others held, obeys the floor and Coulomb's law.
ADP_FN Vec3 relaxed_impulse(const SolePoint& point, const Vec6& foot_velocity, Real friction) {
  const Vec3 v = velocity_at(point.position, foot_velocity), &old = point.impulse;
  const Real z = greater(old.z + (point.least_rise - v.z) * point.normal_mass, Real{});
  const Real x = old.x - (v.x + point.x_per_z * (z - old.z)) * point.tangent_mass;
  const Real y = old.y - (v.y + point.y_per_z * (z - old.z)) * point.tangent_mass;
  const Real kept = lesser(friction * z / root(x * x + y * y + Scalar(1e-20)), all(1));
  return {x * kept, y * kept, z};
}

// Finds the floor's impulses and adds them to the tree's efforts. `share` weighs the reported force.
ADP_FN void solve_contacts(const Environment& env, Tree& tree, Scalar dt, Scalar share) {
  Leg leg[2];
  SolePoint point[2][robot::kSolePoints];
  for (int side = 0; side < 2; ++side) {
    prepare_leg(env, tree, side, dt, leg[side]);
    Real lowest = all(1e3);
    for (int p = 0; p < robot::kSolePoints; ++p) {
      const Body& foot = tree.body[robot::leg[side][0]];
      const int index = side * robot::kSolePoints + p;
      lowest = lesser(lowest, prepare_point(env, foot, leg[side], index, dt, point[side][p]));
    }
    env(row::sole_height, side) = lowest;
  }

  // Sweep 0 only applies the last step's impulses. The feet feel each other, through the base, after
  // each sweep, which leaves two independent chains of arithmetic for the processor to overlap.
  Vec6 total[2] = {};
  for (int sweep = 0; sweep <= kSweeps; ++sweep) {
    Vec6 added[2] = {};
    for (int p = 0; p < robot::kSolePoints; ++p) {
      ADP_UNROLL
      for (int side = 0; side < 2; ++side) {
        SolePoint& at = point[side][p];
        Vec3 change = at.impulse;
        if (sweep > 0) {
          at.impulse = relaxed_impulse(at, leg[side].velocity, env(row::friction));
          change = at.impulse - change;
        }
        leg[side].velocity = leg[side].velocity + at.response[0] * change.x +
                             at.response[1] * change.y + at.response[2] * change.z;
        added[side] = added[side] + force_at(at.position, change);
      }
    }
    for (int side = 0; side < 2; ++side) {
      Leg& other = leg[1 - side];
      total[side] = total[side] + added[side];
      ADP_UNROLL
      for (int k = 0; k < 6; ++k)
        other.velocity = other.velocity + other.base[k] * dot(leg[side].base[k], added[side]);
    }
  }

  for (int side = 0; side < 2; ++side) {
    const Vec6 force = total[side] * all(1 / dt);
    for (int k = 0; k < robot::kLegJoints; ++k)
      tree.body[robot::leg[side][k]].effort += dot(leg[side].joint[k], force);
    for (int k = 0; k < 6; ++k) tree.base_effort[k] += dot(leg[side].base[k], force);
    for (int p = 0; p < robot::kSolePoints; ++p)
      env.set(row::sole_impulse, side * robot::kSolePoints + p, point[side][p].impulse);
    env.set(row::foot_force, side, env.vector(row::foot_force, side) + force.linear() * all(share));
  }
}

}  // namespace adp
