ncref_add_layer(refs USES ncref_plugins)
