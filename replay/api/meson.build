exports = files('exports.map')
public_library = shared_library(
  'unwind-replay',
  ['capture.c', 'options.c', 'replay.c', 'sample.c', 'sized.c'],
  c_args: strict,
  dependencies: core,
  # The SIGBUS handler stays installed, so its code must outlive a dlclose.
  link_args: ['-Wl,--version-script,' + meson.current_source_dir() / 'exports.map', '-Wl,-z,nodelete'],
  link_depends: exports,
  # Of the binary interface, not of the release. The second number counts the nodes that were added.
  version: '1.0.0',
  install: true,
)
install_headers('../include/unwind-replay.h')
import('pkgconfig').generate(
  name: 'unwind-replay',
  description: 'Replays sampled stacks, and says where and why each one stops',
  libraries: ['-L${libdir}', '-lunwind-replay'],
)
