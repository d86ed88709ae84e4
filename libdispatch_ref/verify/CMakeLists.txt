ncref_add_layer(verify USES ncref_open ncref_join)
