"""Running a plan on several wafers, each its own RTL grid. See docs/how-it-works/cluster.md.

`cluster` has what a front end calls, and `estimate` has the links' arithmetic for extrapolation.

    exchange   the clock of one run, and the delays between the two sides
    memoryx    a timed model: values, and the words of each step. `updates` times the optimizer
    swarmx     a timed model: the shared links, their credits, and the tree's sums
    wafers     threads and ranks, each with whole wafers
    wafer      one mesh, at its north links
"""
