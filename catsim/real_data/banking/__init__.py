"""What goes from a calibration into a bank or an anchor file."""
