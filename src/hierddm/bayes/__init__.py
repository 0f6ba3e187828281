"""The Op, the graph and the samplers: the only code that imports PyMC or PyTensor."""
