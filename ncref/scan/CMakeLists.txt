ncref_add_layer(scan USES ncref_cli ncref_join ncref_ranks ncref_open)
