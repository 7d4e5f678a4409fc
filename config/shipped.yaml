# The recipe of the shipped policy: `adp train --config shipped`. Only what differs from the
# defaults is here; add `--print-config` to see everything.
steps: 84e6
ramp: 18e6
environments: 2048
rewards:
  stall: 0
pushes:
  pace: 14
prior:
  weight: 1.5
  learning_rate: 3e-4
actor:
  hidden: [384, 192, 128]
  traces: [0, 0.6, 0.9]
  last_noise: 0.2
ppo:
  rollout: 16
  epochs: 2
  learning_rate: 1e-3
  clip: 0.2
  target_kl: 0.025
  gae_lambda: 0.9
  entropy: 0.01
  critic_hidden: [384, 128, 128]
  annealing: 0.4
stages:
  # Once it can take the pushes, it learns to spare the battery and to follow commands precisely.
  - steps: [50.4e6, 58.8e6]
    rewards: {power: -4, heat: -0.06, stall: -1.5, velocity_mean: 1.7, yaw_rate_mean: 0.9}
  # Torque at rest can be told from exploration only when there is little of that left.
  - steps: [74.05e6, 74.05e6]
    rewards: {overheat: -1.5, rest: 1.5}
