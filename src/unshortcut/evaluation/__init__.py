"""From logits on test sets to scores with intervals."""
