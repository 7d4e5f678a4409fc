"""ROS 2 nodes that run a policy on a G1 or on its simulation."""
