"""The cures for a model that exists: hiding a cue from it, tuning it briefly, or wrapping it."""
