"""Video calls between two real Chromium browsers, across Mahimahi."""
