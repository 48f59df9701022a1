# Leave one row, group or time out
name: loocv
