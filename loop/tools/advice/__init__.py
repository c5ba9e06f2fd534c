"""The paper's feedback for any table."""
