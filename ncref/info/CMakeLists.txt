ncref_add_layer(info USES ncref_cli ncref_open)
