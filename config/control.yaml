# An example for config:=, for the days after the first. What a file leaves out keeps its default,
# which is more timid with robot:=real. docs/safety.md lists every key.
version: 1
max_speed: 1.0      # m/s
max_yaw_rate: 1.0   # rad/s
limits:
  casing_warm: 70   # Celsius: stop and call for the hoist a little sooner
