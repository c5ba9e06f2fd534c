"""What every room shares: the settings, the score and the label, run states, and accuracy."""
