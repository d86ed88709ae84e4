ncref_add_layer(write USES ncref_read ncref::crypto m)
