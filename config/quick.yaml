# A first walk in about a minute: `adp train --config quick`. It follows commands, and is not
# trained to take pushes or to spare the robot, so keep it in simulation.
steps: 8e6
ramp: 4e6
commands: {forward: [-0.4, 1.2], left: 0.25, yaw: 0.5, standing_share: 0.1, hold: [2, 5]}
pushes: {top_level: 0.6, interval: [2.6, 4.2]}
actor: {last_noise: 0.12, recovery_noise: 0}
ppo: {discount: [0.97, 0.975], annealing: 0.35}
stages:
  # A robot that is paid well for speed before it can stay up learns to dive.
  - steps: [2.5e6, 4.5e6]
    rewards: {velocity: 1.5, velocity_wide: 1.2, velocity_mean: 2.5}
  # It must learn to set off without the help of its exploration's noise.
  - steps: [4.5e6, 6e6]
    rewards: {stall: -2.5}
