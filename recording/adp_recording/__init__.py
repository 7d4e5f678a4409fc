"""The log: its format, writer and reader."""
