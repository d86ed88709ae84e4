ncref_add_layer(open USES ncref_join)
