module mixed
