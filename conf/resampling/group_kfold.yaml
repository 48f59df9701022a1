# K-fold that insists on data.group
name: group_kfold
