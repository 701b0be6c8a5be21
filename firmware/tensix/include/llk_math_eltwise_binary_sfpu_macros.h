// TT-NN's library of kernel helpers includes this low-level header, and uses nothing from it.
