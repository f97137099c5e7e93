"""Files and cameras in, a `Frame` of named bands out."""
