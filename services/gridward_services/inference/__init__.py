"""The inference service: verdicts from the registered models."""
