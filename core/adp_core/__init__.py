"""The G1's description, the policy file and the controller."""
