"""The learner: networks, PPO and the adversarial prior."""
