"""The benchmark behind notebook 08."""
