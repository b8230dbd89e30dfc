"""Inner loops in Cython's pure-Python syntax. Only `starverify.kernel` imports them."""
