# A G1 as it is after power-on: its built-in controller has the motors.
version: 1
builtin_controller: true
