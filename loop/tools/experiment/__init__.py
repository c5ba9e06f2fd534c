"""What `versus` and `tune` share: runs on common seeds, where they are kept, and the networks that they are made in."""
