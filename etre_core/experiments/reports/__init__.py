"""What stored runs are shown as: score tables, comparisons, LaTeX and the site."""
