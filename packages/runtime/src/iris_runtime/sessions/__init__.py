"""Whole conversations: feeding one with input, forking it and deleting it."""
