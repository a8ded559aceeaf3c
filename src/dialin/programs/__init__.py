"""Seek with a program as the measurement: run it, read its output and save each try."""
