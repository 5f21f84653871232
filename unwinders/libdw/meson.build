libdw_sources = files('backend.c', 'files.c', 'heap.c', 'session.c')
