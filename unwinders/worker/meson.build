sources += files('protocol.c')
worker_sources = files('image.c', 'job.c', 'main.c', 'protocol.c')
worker_headers = files('image.h', 'job.h', 'protocol.h', 'unwind-replay-backend.h')

worker_library = static_library(
  'unwind-replay-backend',
  worker_sources,
  c_args: strict,
  include_directories: root,
  install: true,
)
install_headers('unwind-replay-backend.h')
import('pkgconfig').generate(
  worker_library,
  description: 'The main loop of a backend for unwind-replay',
)
