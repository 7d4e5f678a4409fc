# The recipe of the shipped policy: `adp train --config shipped`. Only what differs from the
# defaults is here; add `--print-config` to see everything.
steps: 130e6
environments: 2048
ramp: 18e6
pushes:
  pace: 14
actor:
  hidden: [384, 192, 128]
  traces: [0, 0.6, 0.9]
ppo:
  rollout: 16
  minibatches: 8
  gae_lambda: 0.9
  entropy: 0.01
  critic_hidden: [384, 128, 128]
  annealing: 0.4
