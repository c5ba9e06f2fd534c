"""Google Congestion Control, as Chromium runs it.

It began as draft-ietf-rmcat-gcc-02. Since then a trend line has replaced the Kalman filter, and probing, a
likelihood model of loss and a congestion window have been added.
"""
