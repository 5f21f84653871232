libunwind_sources = files('access.c', 'backend.c', 'step.c', 'tables.c', 'target.c', 'version.c')
libunwind_headers = files('access.h', 'step.h', 'tables.h', 'target.h', 'version.h')
