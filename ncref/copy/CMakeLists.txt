ncref_add_layer(copy USES ncref_open ncref_ranks ncref_write)
