"""Results that come into a study from elsewhere, and tables that leave it."""
