"""Ostend's services. They never import each other: they meet only in the gRPC contracts."""
