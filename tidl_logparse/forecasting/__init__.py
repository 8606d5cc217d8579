"""What TIDL will make of a model that was never compiled: its layers, and the traps in it. Knows no `Run`."""
