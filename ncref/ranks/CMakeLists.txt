ncref_add_layer(ranks USES ncref_cli)
