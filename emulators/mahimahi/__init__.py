"""Real packets through mm-delay, mm-loss and mm-link, sent by the kernel or by our own controllers."""
