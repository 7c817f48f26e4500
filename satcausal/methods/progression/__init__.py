"""The parts of `sbcn`: its learner, engine, measures of confidence and notes."""
