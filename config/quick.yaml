# A first walk in under a minute: `adp train --config quick`. It follows commands, and is not
# trained to take pushes or to spare the robot, so keep it in simulation.
steps: 5e6
ramp: 5e6
commands: {forward: [-0.4, 1.2], left: 0.25, yaw: 0.5, standing_share: 0.05}
pushes: {top_level: 0}
rewards: {velocity: 1.5, velocity_wide: 1.5, velocity_mean: 2.5}
actor: {hidden: [128, 64]}
ppo: {critic_hidden: [128, 64], discount: [0.97, 0.97]}
