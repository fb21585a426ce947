"""Ending the processes that an adapter started, even when the host is killed."""
