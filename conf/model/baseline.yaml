# The training mean, or the classes' shares
name: baseline
