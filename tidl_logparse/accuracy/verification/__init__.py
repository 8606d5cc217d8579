"""Decides whether a figure may be given. Each check raises CannotAnswerError, and names the first layer that fails it.

Where the simulation is wrong, it is wrong by tens of decibels. So the model must be the build's, layer by layer; the
build's own ranges must bear out a replay of its calibration; and a new compile may hold only what is known to work.
"""
