"""The `ostend` command. Its modules import gRPC and numpy only once a command runs."""
