"""The walking task: what the policy sees, does, suffers and earns."""
