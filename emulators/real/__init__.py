"""What the emulators with real packets share: isolation, Mahimahi's shells, senders, and checks of a run."""
