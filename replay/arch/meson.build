sources += files(
  'aarch64.c',
  'arch.c',
  'arm.c',
  'i386.c',
  'x86_64.c',
  'x86_decode.c',
  'x86_format.c',
)
