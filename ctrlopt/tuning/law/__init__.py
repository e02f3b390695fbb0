"""The PID law that ran during a closed-loop log, from its set-point, measurement and output."""
