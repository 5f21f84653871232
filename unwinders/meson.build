subdir('tables')
subdir('code')
subdir('reference')
subdir('client')
subdir('worker')
subdir('libdw')
subdir('libunwind')

# All workers are built in this folder, because the client looks for them in one place.
workers = [
  executable(
    'unwind-replay-libdw',
    libdw_sources,
    c_args: strict,
    include_directories: root,
    link_with: worker_library,
    dependencies: [libdw, libelf, dependency('dl')],
    install: true,
    install_dir: workers_folder,
  ),
]

if host_arch in ['x86_64', 'i386', 'aarch64', 'arm']
  libunwind = dependency('libunwind-generic')
  workers += executable(
    'unwind-replay-libunwind-' + host_arch,
    libunwind_sources,
    c_args: [
      strict,
      '-DUR_LIBUNWIND_VERSION="@0@"'.format(libunwind.version()),
      '-DUR_LIBUNWIND_FOLDER="@0@"'.format(libunwind.get_variable(pkgconfig: 'libdir')),
    ],
    include_directories: root,
    link_with: worker_library,
    dependencies: [libunwind, dependency('dl')],
    install: true,
    install_dir: workers_folder,
  )
endif

# libunwind for other architectures, where tools/foreign-workers has made a sysroot.
foreign_compilers = {
  'aarch64': 'aarch64-linux-gnu',
  'arm': 'arm-linux-gnueabihf',
  'i386': 'i686-linux-gnu',
}
fs = import('fs')
foreach arch, triplet : foreign_compilers
  sysroot = meson.project_build_root() / 'sysroots' / arch
  if arch == host_arch or not fs.exists(sysroot / 'version')
    continue
  endif
  workers += custom_target(
    input: [libunwind_sources, worker_sources],
    output: 'unwind-replay-libunwind-' + arch,
    command: [
      find_program(triplet + '-gcc'),
      ['-std=c11', '-O2', '-g', '-Wall', '-Wextra', strict, '-static'],
      ['-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64'],
      '-DUR_LIBUNWIND_VERSION="@0@"'.format(run_command('cat', sysroot / 'version', check: true).stdout().strip()),
      ['-I', meson.project_source_root(), '-isystem', sysroot / 'include'],
      ['-o', '@OUTPUT@', '@INPUT@'],
      ['-L', sysroot / 'lib', '-lunwind-generic', '-lunwind', '-llzma', '-lz'],
    ],
    depend_files: [libunwind_headers, worker_headers],
    build_by_default: true,
    install: true,
    install_dir: workers_folder,
  )
endforeach
