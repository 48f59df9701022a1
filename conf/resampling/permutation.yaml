# p-values by shuffling a column; keys: column, within, draws
name: permutation
