"""The one trainer, the objectives that plug into it, and fitting a model with it."""
