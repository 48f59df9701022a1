# 144 months of international airline passengers, in thousands (Box and Jenkins)
name: airline
