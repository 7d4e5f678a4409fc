"""References, physics engines, the task, the priors and the learner."""
