"""New rows by small edits of real ones, which a classifier chooses. Nothing here is trained."""
