// What acts inside a joint: the motor, its gears and the stops.
//
// Stiff terms are integrated implicitly: a torque that falls by c for each rad/s adds c dt to the
// joint's inertia.
#pragma once
#include "environment.hpp"

namespace adp {

constexpr Scalar kCreepSpeed = 0.15;     // rad/s; dry friction is viscous below it
constexpr Scalar kStopStiffness = 1500;  // N m / rad

struct JointForces {
  Real total[robot::kJoints];
  Real rotor[robot::kJoints];
  Real motor[robot::kJoints];
  Real motor_slope[robot::kJoints];  // by how much `motor` falls for each rad/s
};

// `step` counts physics steps since the newest target was sent.
ADP_FN void drive_joints(const Environment& env, int step, Scalar dt, JointForces& out) {
  const Real zero{}, wait = env(row::delay) - Scalar(step);
  for (int j = 0; j < robot::kJoints; ++j) {
    Real target = env(row::targets, j);
    for (int age = 1; age < robot::kTargets; ++age)
      target = wait > Scalar((age - 1) * robot::kStepsPerTarget) ? env(row::targets, age * robot::kJoints + j) : target;

    const Real angle = env(row::joint_pos, j), speed = env(row::joint_vel, j);
    const Real abs_speed = magnitude(speed), damping = env(row::damping, j);
    const Real wanted = env(row::stiffness, j) * (target - angle) - damping * speed;

    const Real peak = env(row::driving_torque, j), no_load = env(row::no_load_speed, j);
    const Real droop = peak / (no_load - env(row::corner_speed, j));
    const Real driving = clamp(droop * (no_load - abs_speed), zero, peak);
    const Real limit = wanted * speed >= 0 ? driving : env(row::braking_torque, j);
    out.motor[j] = clamp(wanted, -limit, limit);
    out.motor_slope[j] = magnitude(wanted) < limit ? damping : ((limit < peak) & (limit > 0) ? droop : zero);

    const Real drag = env(row::viscous_friction, j) +
                      env(row::dry_friction, j) / greater(abs_speed, all(kCreepSpeed));

    const Real next = angle + speed * dt;
    const Real past_stop = next - clamp(next, all(robot::lower[j]), all(robot::upper[j]));
    const Real stop_slope = past_stop != 0 ? all(kStopStiffness * dt) : zero;

    out.total[j] = out.motor[j] - drag * speed - kStopStiffness * past_stop;
    out.rotor[j] = env(row::armature, j) + (out.motor_slope[j] + drag + stop_slope) * dt;
  }
}

}  // namespace adp
