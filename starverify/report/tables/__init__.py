"""Methods and tools side by side, as `starverify table` prints them."""
