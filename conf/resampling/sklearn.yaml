# One of scikit-learn's splitters, as an object in Python; key: splitter
name: sklearn
