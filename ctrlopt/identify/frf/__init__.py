"""Measured frequency responses of one input to one output.

- A `measurement` comes from python-control, from a file through `columns`, or by `estimation` from
  a log.
- `curve` makes it a function of frequency, with a disk around each value that holds the truth.
  `smoothing` removes the noise, `modes` finds resonances that the grid is too coarse for, and
  `ends` continues the data past both ends of the band.
- `rational` fits a model with dead time to the curve, for responses in time.
"""
