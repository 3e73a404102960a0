"""Library values and errors as they cross gRPC, for the client and the services alike."""
