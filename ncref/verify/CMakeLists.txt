ncref_add_layer(verify USES ncref_cli ncref_ranks ncref_join ncref_open)
