# Linear discriminant analysis
name: lda
