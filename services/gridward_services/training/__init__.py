"""The training service, and the model registry."""
