# A link that is bad, but not so bad that a guard should act.
version: 1
delay: 0.004   # seconds, each way
jitter: 0.004
loss: 0.05     # share of the packets
corrupt_states: 0.02
corrupt_commands: 0.02
