"""The vendor's wire format and the link to a G1."""
