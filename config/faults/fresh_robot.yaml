# A G1 as it is after power-on: limp, with a built-in controller that obeys the remote.
version: 1
builtin_controller: true
host_timeout: true
