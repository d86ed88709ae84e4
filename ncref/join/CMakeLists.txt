ncref_add_layer(join USES ncref_cli ncref_read)
