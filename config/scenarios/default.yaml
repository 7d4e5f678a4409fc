# Stands, is lowered, walks, turns, takes 2 m/s from four sides and stops.
version: 1
conditions: nominal
duration: 40
events:
  - {at: 0.5, request: stand}
  - {at: 3, gantry: lower}
  - {at: 5.5, request: walk}
  - {at: 5.5, gantry: release}
  - {at: 7, velocity: [0.5, 0, 0]}       # forward m/s, left m/s, yaw rad/s
  - {at: 11, velocity: [0.3, 0, 0.6]}
  - {at: 15, velocity: [0.5, 0, 0]}
  - {at: 18, push: {dv: 2, direction: left}}
  - {at: 22.5, push: {dv: 2, direction: forward}}
  - {at: 27, push: {dv: 2, direction: right}}
  - {at: 31.5, push: {dv: 2, direction: backward}}
  - {at: 36, velocity: [0, 0, 0]}
criteria:
  max_velocity_error: 0.25
  max_yaw_rate_error: 0.3
  max_recovery_time: 3
