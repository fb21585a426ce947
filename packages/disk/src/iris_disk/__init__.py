"""What the SDK and the adapters share about private files: Iris's state, and files that hold secrets."""
