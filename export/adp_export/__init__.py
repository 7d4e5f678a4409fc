"""Writers of policy files."""
