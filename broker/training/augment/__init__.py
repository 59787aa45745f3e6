"""From a few labelled objects to many examples."""
