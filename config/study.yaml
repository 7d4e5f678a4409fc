# The paper's tables: `adp study`. Each variant is the default `adp train` with another prior.
# The weights come from study_weights.yaml.
seeds: [0, 1, 2]
judging: {hard_push: 5.5, trials: 12, seed: 1000}
variants:
  adp:
  none: {prior: {kind: none}}
  amp: {prior: {kind: amp, weight: 1.5}}
  pointwise: {prior: {kind: pointwise}}
  # One short run is a noisy guide to a weight, so each prior also runs at about a third of it.
  adp_light: {prior: {weight: 0.17}}
  amp_light: {prior: {kind: amp, weight: 0.5}}
  pointwise_light: {prior: {kind: pointwise, weight: 0.17}}
  # ADP's weight times its mean reward in study_weights.yaml.
  constant: {prior: {kind: constant, weight: 0.18}}
  adp_amp: {prior: {weight: 0.25}, second_prior: {kind: amp, weight: 0.75}}
  no_contact: {prior: {features: [com_velocity, momentum, momentum_rate, foot_force, command, error]}}
  no_momentum: {prior: {features: [com_velocity, foot_force, contact, command, error]}}
  no_force: {prior: {features: [com_velocity, momentum, momentum_rate, contact, command, error]}}
  cross_entropy: {prior: {loss: cross_entropy, gradient_penalty: 5}}
  window_1: {prior: {window: 1}}
  window_4: {prior: {window: 4}}
  window_16: {prior: {window: 16}}
