// One control step: several physics steps of semi-implicit Euler, and the outputs.
#pragma once
#include "collisions.hpp"
#include "contacts.hpp"
#include "joints.hpp"

namespace adp {

constexpr int kStateRows = row::com_pos, kResultRows = row::targets;  // where each part ends

ADP_FN void apply_push(const Environment& env, Tree& tree) {
  Body& body = tree.body[robot::kTorso];
  const Vec3 centre = body.inertia.moment * (1 / body.inertia.mass);
  body.bias = body.bias - force_at(centre, env.vector(row::push_force)) -
              join(env.vector(row::push_torque), Vec3{});
}

ADP_FN void report_motion(const Environment& env, const Tree& tree) {
  Real mass{};
  Vec3 moment{};
  Vec6 momentum{};
  for (const Body& body : tree.body) {
    mass += body.inertia.mass;
    moment = moment + body.inertia.moment;
    momentum = momentum + body.inertia * body.velocity;
  }
  const Vec3 centre = moment * (1 / mass);
  const Vec3 position = env.vector(row::base_pos), velocity = env.vector(row::base_vel);
  env.set(row::com_pos, 0, position + centre);
  env.set(row::com_vel, 0, velocity + momentum.linear() * (1 / mass));
  env.set(row::momentum, 0, momentum.angular() - cross(centre, momentum.linear()));
  env.set(row::torso_up, 0, tree.body[robot::kTorso].orientation.z);
  for (int side = 0; side < 2; ++side) {
    const Body& foot = tree.body[robot::leg[side][0]];
    env.set(row::foot_pos, side, position + foot.position);
    env.set(row::foot_vel, side, velocity + velocity_at(foot.position, foot.velocity));
  }
}

ADP_FN void integrate_base(const Environment& env, const Mat3& orientation, const Vec6& acceleration,
                           Real dt) {
  const Vec3 velocity =
      env.vector(row::base_vel) + (acceleration.linear() + env.vector(row::gravity)) * dt;
  const Vec3 ang_vel = env.vector(row::base_ang_vel) + transposed(orientation) * acceleration.angular() * dt;
  env.set(row::base_vel, 0, velocity);
  env.set(row::base_ang_vel, 0, ang_vel);
  env.set(row::base_pos, 0, env.vector(row::base_pos) + velocity * dt);

  const Real w = env(row::base_quat);
  const Vec3 v = env.vector(row::base_quat + 1), half_turn = ang_vel * (dt / 2);
  const Real next_w = w - dot(v, half_turn);
  const Vec3 next_v = v + half_turn * w + cross(v, half_turn);
  const Real scale = 1 / root(next_w * next_w + dot(next_v, next_v));
  env(row::base_quat) = next_w * scale;
  env.set(row::base_quat + 1, 0, next_v * scale);
}

ADP_FN void integrate_joints(const Environment& env, const JointForces& forces,
                             const Real* acceleration, Scalar dt, Scalar share) {
  Real power{};
  for (int j = 0; j < robot::kJoints; ++j) {
    const Real change = acceleration[j] * dt, speed = env(row::joint_vel, j) + change;
    const Real torque = forces.motor[j] - forces.motor_slope[j] * change;
    env(row::joint_vel, j) = speed;
    env(row::joint_pos, j) += speed * dt;
    env(row::torque, j) += torque * share;
    power += greater(torque * speed, Real{});
  }
  env(row::power) += power * share;
}

// Flags the lanes that hold an absurd or non-finite number, and zeroes their state and outputs.
ADP_FN void reset_diverged(const Environment& env) {
  Real size{};
  for (int r = 0; r < kResultRows; ++r) size += magnitude(env(r));
  const Real diverged = size < robot::kDivergedSize ? Real{} : all(1);
  if (any_positive(diverged)) {
    for (int r = 0; r < kResultRows; ++r) env(r) = diverged > 0 ? Real{} : env(r);
    env(row::base_quat) += diverged;
  }
  env(row::diverged) = diverged;
}

ADP_FN void control_step(const Environment& env, int steps, Scalar dt) {
  const Scalar share = Scalar(1) / steps;
  for (int r = kStateRows; r < kResultRows; ++r) env(r) = Real{};
  Tree tree;
  JointForces forces;
  Real joint_acceleration[robot::kJoints];
  for (int step = 0; step < steps; ++step) {
    place_bodies(env, tree);
    if (step == steps - 1) report_motion(env, tree);
    apply_push(env, tree);
    collide_capsules(env, tree, dt);
    drive_joints(env, step, dt, forces);
    articulate(tree, forces.total, forces.rotor);
    solve_contacts(env, tree, dt, share);
    const Vec6 base_acceleration = accelerate(tree, joint_acceleration);
    integrate_base(env, tree.body[0].orientation, base_acceleration, all(dt));
    integrate_joints(env, forces, joint_acceleration, dt, share);
  }
  reset_diverged(env);
}

}  // namespace adp
