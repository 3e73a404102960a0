"""The cascade service: studies of failure chains."""
