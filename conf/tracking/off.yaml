# Log nothing, store nothing and reuse nothing
enabled: false
