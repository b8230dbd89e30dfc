"""The work behind each command: read the files, and run the verifications that it needs."""
