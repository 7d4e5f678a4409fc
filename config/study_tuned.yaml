# Whether the prior still helps beside the gait rewards and the push curriculum of `adp train`.
seeds: [0, 1, 2]
judging: {push: 3, hard_push: 5.5, trials: 16, shove: true, seed: 1000}
variants:
  adp:
  none: {prior: {kind: none}}
