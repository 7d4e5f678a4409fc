// The articulated-body algorithm. Body 0 floats, and joint j carries body j + 1.
//
// Every vector has the floor's axes, its origin at the base, and moves with the base's linear
// velocity. So inertias add up without a transform, and float32 keeps its precision far from the
// start. Gravity accelerates all bodies alike and is added at the end.
#pragma once
#include "environment.hpp"

namespace adp {

struct Body {
  Mat3 orientation;
  Vec3 position;
  Vec6 axis;      // S: the motion that its joint allows
  Vec6 velocity;
  Inertia inertia;
  Vec6 bias;      // p: the force that it needs when no joint accelerates
  Vec6 coupling;  // U = I^A S
  Real mobility;  // 1 / D, the inverse of the inertia that the joint feels
  Real effort;    // u: the joint's torque less the bias

  ADP_FN Vec3 point(const Scalar (&local)[3]) const { return position + orientation * all(local); }
};

struct Tree {
  Body body[robot::kBodies];
  Cholesky base;     // of the base's articulated inertia
  Vec6 base_effort;  // L^-1 times the force on the base
};

// Writes the orientation of the body that joint j carries, and returns the joint's axis. That is one
// of the body's own axes, so the turn mixes the other two.
ADP_FN Vec3 turn_about_joint(const Mat3& parent, int j, Real sine, Real cosine, Mat3& turned) {
  const Mat3* mount = &parent;
  if (robot::tilted[j]) mount = &(turned = parent * all(robot::mount[j]));
  const auto [along, second, third] = robot::axes[j];
  const Vec3 axis = (*mount)[along], u = (*mount)[second], v = (*mount)[third];
  turned[along] = axis;
  turned[second] = u * cosine + v * sine;
  turned[third] = v * cosine - u * sine;
  return axis;
}

// Outwards: poses, velocities, inertias and the forces that the velocities call for.
ADP_FN void place_bodies(const Environment& env, Tree& tree) {
  Vec6 acceleration[robot::kBodies];
  for (int b = 0; b < robot::kBodies; ++b) {
    Body& body = tree.body[b];
    if (b == 0) {
      body.orientation = rotation(env(row::base_quat), env.vector(row::base_quat + 1));
      body.position = Vec3{};
      body.velocity = join(body.orientation * env.vector(row::base_ang_vel), Vec3{});
      acceleration[0] = {};
    } else {
      const int j = b - 1;
      const Body& parent = tree.body[robot::parent[b]];
      Real sine, cosine;
      sine_cosine(env(row::joint_pos, j), sine, cosine);
      const Vec3 axis = turn_about_joint(parent.orientation, j, sine, cosine, body.orientation);
      body.position = parent.point(robot::offset[j]);
      body.axis = join(axis, cross(body.position, axis));
      const Vec6 relative = body.axis * env(row::joint_vel, j);
      body.velocity = parent.velocity + relative;
      acceleration[b] = acceleration[robot::parent[b]] + cross_motion(parent.velocity, relative);
    }
    const Mat3& r = body.orientation;
    const Vec3 centre = body.position + r * env.vector(row::centre, b);
    const Real scale = env(row::inertia_scale, b);
    body.inertia = Inertia::of(env(row::mass, b), centre, robot::least_inertia[b] * scale);
    ADP_UNROLL
    for (const auto& axis : robot::further_inertia[b]) body.inertia.add_outer(r * all(axis), scale);
    body.bias = body.inertia * acceleration[b] +
                cross_force(body.velocity, body.inertia * body.velocity);
  }
}

// Inwards: articulated inertias. `rotor` is the inertia that each joint has of its own.
ADP_FN void articulate(Tree& tree, const Real* torque, const Real* rotor) {
  // Bodies come depth first, so what body b passes inwards is either taken up by b - 1 at once or
  // waits at a fork.
  Sym6 inertia{}, at_fork[robot::kForks] = {};
  for (int b = robot::kBodies - 1; b >= 0; --b) {
    Body& body = tree.body[b];
    inertia.add(body.inertia.matrix());
    if (robot::fork[b] >= 0) inertia.add(at_fork[robot::fork[b]]);
    if (b == 0) break;
    body.coupling = inertia * body.axis;
    body.mobility = 1 / (dot(body.axis, body.coupling) + rotor[b - 1]);
    body.effort = torque[b - 1] - dot(body.axis, body.bias);
    inertia.add_outer(body.coupling, -body.mobility);
    const int parent = robot::parent[b];
    tree.body[parent].bias =
        tree.body[parent].bias + body.bias + body.coupling * (body.effort * body.mobility);
    if (parent != b - 1) {
      at_fork[robot::fork[parent]].add(inertia);
      inertia = {};
    }
  }
  tree.base.factor(inertia);
  tree.base_effort = tree.base.solve_lower(Vec6{} - tree.body[0].bias);
}

// Outwards: writes the joints' accelerations and returns the base's, without gravity.
ADP_FN Vec6 accelerate(const Tree& tree, Real* joint_acceleration) {
  Vec6 acceleration[robot::kBodies];
  acceleration[0] = tree.base.solve_upper(tree.base_effort);
  for (int b = 1; b < robot::kBodies; ++b) {
    const Body& body = tree.body[b];
    const Vec6& inherited = acceleration[robot::parent[b]];
    joint_acceleration[b - 1] = (body.effort - dot(body.coupling, inherited)) * body.mobility;
    acceleration[b] = inherited + body.axis * joint_acceleration[b - 1];
  }
  return acceleration[0];
}

}  // namespace adp
