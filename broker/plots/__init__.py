"""Figures, for the command line, the web page and the docs."""
