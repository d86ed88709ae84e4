ncref_add_layer(join USES ncref_write)
