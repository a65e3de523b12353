"""Checking a whole journal, and the anchors that show what a chain cannot."""
