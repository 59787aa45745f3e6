"""What is known of an object beyond its light curve."""
