"""Wire formats: survey alerts in, classification messages out."""
