"""The month end: reconciling, correcting and closing."""
