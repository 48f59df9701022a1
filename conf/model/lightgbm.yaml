# LightGBM, from the lightgbm extra; grid: trees, num_leaves
name: lightgbm
