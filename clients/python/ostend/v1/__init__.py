"""Generated from protos/ostend/v1 by scripts/generate_stubs.py."""
