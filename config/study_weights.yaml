# Chooses each prior's weight for `adp train` with the same effort: three weights, half the budget,
# and a seed that no study uses. The one that survives most of both pushes wins.
seeds: [100]
base: {steps: 10e6, ramp: 5e6}
judging: {push: 4.0, hard_push: 5.0, trials: 8, j80: false, probes: 1, seed: 100}
variants:
  adp_0.5: {prior: {weight: 0.5}}
  adp_1.5: {prior: {weight: 1.5}}
  adp_4.5: {prior: {weight: 4.5}}
  amp_0.5: {prior: {kind: amp, weight: 0.5}}
  amp_1.5: {prior: {kind: amp, weight: 1.5}}
  amp_4.5: {prior: {kind: amp, weight: 4.5}}
  pointwise_0.5: {prior: {kind: pointwise, weight: 0.5}}
  pointwise_1.5: {prior: {kind: pointwise, weight: 1.5}}
  pointwise_4.5: {prior: {kind: pointwise, weight: 4.5}}
