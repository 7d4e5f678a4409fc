# Estimated from report-1.mcap: variant, mass_scale,
# gear_friction, delay and joint_strength. The rest is assumed.
# The next report of this name replaces this file, so edit a copy.
version: 1
preset: realistic
variant: 5
hand_mass: 0.0
torso_payload: 0.0
mass_scale: 0.979
torque_envelope: true
gear_friction: true
motor_strength: 1.0
joint_strength:
  left_knee_joint: 0.8
delay: 0.02
floor_friction: 0.6
slope: 0.0
slope_direction: 0.0
attitude_noise: 0.01
gyro_noise: 0.05
accelerometer_noise: 0.2
joint_pos_noise: 0.005
joint_vel_noise: 0.3
torque_noise: 0.3
imu_bias: 0.0
encoder_offset: 0.0
