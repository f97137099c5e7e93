"""Results in; the terminal view, overlays, plots and reports out."""
