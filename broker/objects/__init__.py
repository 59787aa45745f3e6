"""What an alert does to an object, which objects someone wants, and where answers go."""
