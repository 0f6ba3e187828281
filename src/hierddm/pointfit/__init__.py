"""Point fits: to quantiles, as in Ratcliff & Smith (2004), and by maximum likelihood."""
