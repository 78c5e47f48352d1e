"""One self-contained HTML file about a run, a study or a calibration."""
