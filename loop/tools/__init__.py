"""What needs no study: emulate, doctor, setup, advise and compare."""
