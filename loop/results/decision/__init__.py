"""Should we switch, for whom, and what do we gain?"""
