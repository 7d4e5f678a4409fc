# The recipe of the shipped policy: `adp train --config shipped`. Only what differs from the
# defaults is here; add `--print-config` to see everything.
steps: 130e6
ramp: 9e6
commands: {forward: [-0.8, 1.8], standing_share: 0.25}
robots:
  # Until the policy has felt a shove, only the motors' own springs resist it.
  gains: {hip_pitch: [80, 3], ankle_pitch: [40, 1.8], waist_roll: [60, 2.2], waist_pitch: [60, 2.2]}
  floor_friction: [0.35, 1.1]
  delay: [0, 0.04]
  sensor_delay: [0, 0.02]
pushes:
  # Strength grows with the number of hard pushes that a run has seen, so they come close together.
  interval: [1.1, 2.1]
  pause_share: 0.22
  testing_share: 0.85
  force_share: 0.52
  shoulder_share: 0.3
  force_duration: [0.15, 0.25]
task:
  critic_observations: {push_torque: true}
  targets: {power: 1300, yaw_rate_tolerance: 0.25}
rewards: {stride: 0.3, lean: 0, strain: -0.025, energy: -0.09}
prior: {weight: 1.5}
actor:
  hidden: [384, 192, 128]
  traces: [0, 0.6, 0.9]
  last_noise: 0.16
  recovery_noise: 0.9
ppo:
  critic_hidden: [384, 192, 128]
  target_kl: 0.035
  annealing: 0.6
  smoothness: 0.08
  resting_smoothness: 3.5
stages:
  # Once it can take the pushes, it learns to spare the battery and to follow commands precisely.
  - steps: [20e6, 50e6]
    rewards:
      velocity_mean: 4.5
      yaw_rate: 1
      yaw_rate_mean: 2.8
      stall: -1.5
      energy: -1.1
      power: -4
      heat: -0.06
  # Torque at rest can be told from exploration only when there is little of that left. The
  # gait has grown thrifty by now, and is asked to lift its feet and keep its hands clear again.
  - steps: [80e6, 95e6]
    rewards: {overheat: -1.5, rest: 1.5, squeeze: -0.5, stride: 2, self_contact: -3}
