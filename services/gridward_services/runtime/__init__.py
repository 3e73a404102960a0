"""What the services share: settings, stores, the job queue, executors and the server."""
