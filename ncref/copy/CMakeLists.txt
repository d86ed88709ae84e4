ncref_add_layer(copy USES ncref_scan ncref_ranks ncref_write)
