"""The report for an assessor: one HTML page that needs no other file."""
