"""The learner: networks, their optimiser and PPO. It knows nothing of the robot."""
