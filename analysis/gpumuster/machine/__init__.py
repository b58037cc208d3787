"""What the hardware should do, and the rates that are held against it."""
