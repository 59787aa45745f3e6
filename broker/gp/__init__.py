"""The Gaussian process in time and wavelength, and its heatmap (paper §3)."""
