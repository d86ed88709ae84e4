ncref_add_layer(read USES ncref_sources)
