"""The one loop: a study asks for runs, is told their outcomes, and learns from them."""
