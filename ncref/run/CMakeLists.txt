ncref_add_layer(run USES ncref_cli)
