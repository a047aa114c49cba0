"""The studio: a page for teaching by webcam and microphone, as a client of the services."""
