sources += files(
  'method.c',
  'space.c',
)
