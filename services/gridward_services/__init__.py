"""The gRPC services, their runtime and the command line."""
