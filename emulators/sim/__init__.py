"""The built-in emulator: packets in virtual time over Mahimahi's link model."""
