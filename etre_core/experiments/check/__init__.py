"""`etre check`: try the training code on this machine, and estimate how long a profile takes there."""
