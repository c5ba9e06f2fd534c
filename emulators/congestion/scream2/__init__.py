"""SCReAM version 2 (draft-ietf-ccwg-rfc8298bis-screamv2), as Chromium runs it."""
