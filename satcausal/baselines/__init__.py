"""PC, FCI, GES, LiNGAM and the other classical methods, which do not prove their graphs optimal."""
