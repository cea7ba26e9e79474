"""Finding single things in maps of fine cells, from one example and a few marks.

Here a *box* is a row of four numbers: its centre's col and row, then its width and height, all in
fractional cells.
"""
