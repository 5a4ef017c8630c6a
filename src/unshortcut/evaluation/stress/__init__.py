"""Stress tests: edit some rows, ask the models about them, and measure what changed."""
