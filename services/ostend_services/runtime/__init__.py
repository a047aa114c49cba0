"""The one server that every service runs on."""
