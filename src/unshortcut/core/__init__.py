"""What every other part needs: options, errors, the console, files, and the records of results."""
