ncref_add_layer(verify USES ncref_scan ncref_open)
