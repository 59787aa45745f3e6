"""The ways in which people name columns, and write times, fluxes and limits."""
