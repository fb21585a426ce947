"""What an agent can turn on. Each has a folder, whose `__init__` has its `Feature`."""
