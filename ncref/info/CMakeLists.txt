ncref_add_layer(info USES ncref_scan ncref_open)
