"""Training a captioner, and scoring captions."""
