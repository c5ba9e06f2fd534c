"""The paper's feedback: ALE curves, and the regions where a committee's curves disagree."""
