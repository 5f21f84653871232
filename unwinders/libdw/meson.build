libdw_sources = files('backend.c', 'files.c', 'session.c')
